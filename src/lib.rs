//! `libmpinvtx.so`: preloaded into an MPI program, it turns the program's calls into ranges.
//!
//! Sources ([`mpi`]) hand events to one path for each thread ([`event`]), which hands them to the
//! [`sinks`]. docs/architecture.md gives the reasons behind the shape.

pub mod arch;
pub mod event;
pub mod loader;
pub mod mpi;
pub mod process;
pub mod say;
pub mod sinks;
pub mod sources;
