//! Functions as their source names them: finding them in ELF files, choosing them, and planning their patches.
//!
//! The library and the command share this crate, so `mpinvtx functions` lists just what the library would do.

mod names;

pub use names::{Demangler, Piece, SourceName};
