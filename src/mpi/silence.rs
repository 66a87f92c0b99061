//! An empty timeline is never silent.

use std::sync::atomic::{AtomicBool, Ordering};

use mpinvtx_settings::launcher_rank;

use super::bind::find_mpi;
use super::library::out;
use crate::process::{self, Identity};
use crate::{loader, say};

static SEEN: AtomicBool = AtomicBool::new(false);

/// The program's own calls do come through us.
pub fn note_call() {
    SEEN.store(true, Ordering::Relaxed);
}

/// Takes the launcher's word for the rank, where the MPI cannot be asked.
pub fn identify_by_launcher() {
    process::identify(Identity { rank: launcher_rank().unwrap_or(0), size: None, is_spawned: false, library: "" });
}

/// Called at exit.
pub fn explain_if_nothing_was_seen() {
    if SEEN.load(Ordering::Relaxed) {
        return;
    }
    let (initialized, in_program) = loader::inspect(|loaded| match find_mpi(loaded) {
        Some(mpi) => (mpi.lookup(b"PMPI_Initialized"), mpi.is_program()),
        // A static MPI exports nothing, but has the names of its functions in its error messages.
        None => (None, launcher_rank() == Some(0) && loaded.program().search(b"MPI_Comm_rank").is_some()),
    });
    let has_run = initialized.map_or(in_program, |function| {
        let mut flag = 0i32;
        // SAFETY: in every MPI this takes an `int *`, and may be called at any time.
        unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(usize)>(function)(out(&mut flag)) };
        flag != 0
    });
    if has_run {
        identify_by_launcher();
        say::for_job(format!(
            "no MPI call was traced: {}",
            match in_program {
                true => "the MPI is linked statically into this program; link it against the shared MPI library",
                false => "the program reaches its MPI without the dynamic linker's MPI_ symbols (through PMPI_, say)",
            }
        ));
    }
}
