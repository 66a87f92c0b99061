//! The MPI source.
//!
//! We export no MPI symbol, so a program sees exactly the functions that its MPI has. Once an MPI is loaded and
//! a sink is on, the import slots of its callers are pointed at handlers, which forward to what each slot led to.

mod abi;
mod api;
mod awaited;
mod bind;
mod call;
mod communicator;
mod communicators;
mod datatypes;
mod early_failures;
mod error_handlers;
mod fortran;
mod handle_map;
mod library;
mod lookups;
mod performance_variables;
mod requests;
mod selection;
mod shapes;
mod silence;

pub use awaited::Latest;
pub(crate) use awaited::awaited;
pub(crate) use bind::{bind, is_threaded};
pub(crate) use performance_variables::PerformanceVariables;
pub(crate) use silence::explain_if_nothing_was_seen;
