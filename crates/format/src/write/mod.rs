//! Records one process: a [`ProcessWriter`], and a [`ThreadWriter`] for each thread.
//!
//! Nothing here fails after the start. Trouble with the disk becomes a note, and a call of `on_trouble`.

mod arena;
mod cancellation;
mod file;
pub(crate) mod memory;
mod process;
mod rows;
mod state;
mod store;
mod sums;
mod thread;

pub use cancellation::Uncancellable;
pub use process::{Options, ProcessWriter};
pub use rows::{Place, RowId};
pub use thread::ThreadWriter;
