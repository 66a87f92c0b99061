//! How the names of OpenMP's ranges start. But for the barrier's, the source function follows.

/// A whole region, on the thread that starts it.
pub const PARALLEL: &str = "omp parallel ";
/// One thread's part of a region, up to the barrier at its end.
pub const WORK: &str = "omp work ";
/// A barrier inside that.
pub const BARRIER: &str = "omp barrier";
/// A mark: the region makes tasks, which threads run while they stand at barriers.
pub const TASKS: &str = "omp tasks ";
