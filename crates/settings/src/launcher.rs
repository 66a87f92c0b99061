//! What the launcher tells a process before MPI starts.

/// The nearest launcher first: `mpirun` inside a Slurm job inherits the batch script's `SLURM_PROCID`.
const RANK_VARIABLES: [&str; 5] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID"];

/// The world rank that the launcher gave this process, if it has one.
pub fn launcher_rank() -> Option<u32> {
    RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}
