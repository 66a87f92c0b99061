//! Sources of events other than MPI.

pub mod app_nvtx;
pub mod counters;
pub mod extras;
pub mod files;
#[cfg_attr(not(target_arch = "x86_64"), path = "functions/elsewhere.rs")]
pub mod functions;
pub mod markers;
mod openmp;
mod sampling;
mod watch;
