//! Stands in for this folder on processors whose code cannot be patched.

use mpinvtx_settings::variables::FUNCTIONS;

use crate::loader::Loaded;

pub type Rate = ();

pub fn bind(_: &Loaded, _has_mpi: bool) {
    static SAID: std::sync::Once = std::sync::Once::new();
    if FUNCTIONS.raw().is_some() {
        let problem = FUNCTIONS.problem("functions can be traced only on x86-64; MPI calls and markers still are");
        SAID.call_once(|| crate::say::for_job(problem));
    }
}

pub fn behind_return_stub(_address: usize) -> Option<usize> {
    None
}

pub fn counts(_take: impl FnMut(&'static crate::event::Name, u64)) {}

pub fn report_counts() {}

pub fn explain_at_exit() {}
