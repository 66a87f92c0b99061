//! Sources of events other than MPI.

pub mod app_nvtx;
#[cfg_attr(not(target_arch = "x86_64"), path = "functions/elsewhere.rs")]
pub mod functions;
pub mod markers;
