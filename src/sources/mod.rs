//! Sources of events other than MPI.

pub mod markers;
