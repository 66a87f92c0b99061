//! Sources of events other than MPI.

#[cfg_attr(not(target_arch = "x86_64"), path = "functions/elsewhere.rs")]
pub mod functions;
pub mod markers;
