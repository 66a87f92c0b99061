//! Lines for the user, on standard error.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use mpinvtx_format::write::Uncancellable;

use crate::process::{self, signals};

/// Lines for the job that wait until this process knows its rank.
static WAITING: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Says something about this process.
pub fn now(message: impl std::fmt::Display) {
    let line = format!("mpinvtx: {message}").replace(char::is_control, " ") + "\n";
    let _uncancellable = Uncancellable::begin();
    signals::without_sigpipe(|| std::io::stderr().write_all(line.as_bytes()));
}

/// Says something that holds for every rank, so only world rank 0 does, once it knows that it is.
pub fn for_job(message: String) {
    let mut waiting = WAITING.lock().unwrap_or_else(PoisonError::into_inner);
    match process::identity() {
        None => waiting.push(message),
        Some(identity) if identity.rank == 0 => now(message),
        Some(_) => {}
    }
}

/// A warning about a mistake in the program, which every rank tends to make many times, with or without MPI.
#[derive(Default)]
pub struct Once(AtomicBool);

impl Once {
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    /// Only the first call on world rank 0, or in a process with no rank, says it.
    #[cold]
    pub fn say(&self, message: impl FnOnce() -> String) {
        let rank = || process::identity().map(|identity| identity.rank).or_else(mpinvtx_settings::launcher_rank);
        if !self.0.swap(true, Ordering::Relaxed) && rank().unwrap_or(0) == 0 {
            now(message());
        }
    }
}

pub(crate) fn release_waiting() {
    let waiting = std::mem::take(&mut *WAITING.lock().unwrap_or_else(PoisonError::into_inner));
    waiting.into_iter().for_each(for_job);
}
