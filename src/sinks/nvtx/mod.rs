//! NVTX, for Nsight Systems.

pub mod abi;
mod annotations;
mod backlog;
mod batches;
pub mod capture;
pub mod facts;
mod injection;
mod payload;
mod release;
mod row;
mod schema;
mod stand_in;
mod tool;
mod watcher;

use std::sync::atomic::Ordering;

pub use row::Row;
pub use tool::Handle;

use crate::event::{self, Flush, Thread};
use crate::process::Identity;

pub fn is_attached() -> bool {
    injection::tool_path().inspect(|_| capture::read_trigger()).is_some()
}

pub fn identified(identity: Identity) {
    let name = |thread: &mut Thread| thread.sinks.nvtx.iter().for_each(Row::name_after_rank);
    event::with_thread(name);
    event::visit_others(name);
    tool::Tool::get().inspect(|tool| tool.state_identity(identity));
}

/// Ends the watcher, as the tool is about to go. It is safe in a signal handler.
pub fn exiting() {
    row::EXITING.store(true, Ordering::Relaxed);
}

pub fn flushed(reason: Flush) {
    if reason == Flush::Last {
        exiting();
    }
    stand_in::wait_for_all();
    // At a normal exit nsys stores them itself.
    if reason == Flush::Now {
        backlog::store();
    }
}
