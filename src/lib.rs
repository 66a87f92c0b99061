//! `libmpinvtx.so`: preloaded into an MPI program, it turns the program's calls into ranges.
//!
//! Sources ([`mpi`], [`sources`]) hand events to one path for each thread ([`event`]), which hands them to the
//! [`sinks`]. docs/architecture.md gives the reasons behind the shape.

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, unused_imports, reason = "only x86-64 patches functions"))]

mod arch;
mod event;
mod loader;
mod mpi;
mod process;
mod say;
mod sinks;
mod sources;
