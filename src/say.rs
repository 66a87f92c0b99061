//! Lines for the user, on standard error.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use crate::process::{self, signals};

/// Lines for the job that wait until this process knows its rank.
static WAITING: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Says something about this process.
pub fn now(message: impl std::fmt::Display) {
    let line = format!("mpinvtx: {message}").replace(char::is_control, " ") + "\n";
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

pub(crate) fn release_waiting() {
    let waiting = std::mem::take(&mut *WAITING.lock().unwrap_or_else(PoisonError::into_inner));
    waiting.into_iter().for_each(for_job);
}
