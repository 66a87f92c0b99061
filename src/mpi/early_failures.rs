//! Requests of Open MPI that have failed before an `MPI_Waitall`.
//!
//! Whether it raises their error depends on whether the statuses are ignored, so ours must not stand in then: they
//! would end a program that runs without us. No MPI call tells of the failure without raising it, so we read it in
//! the request.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::abi::{Abi, SUCCESS};
use crate::event::rarely;

/// The part of `ompi_request_t` from its status on.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct Progress {
    status: [i32; 6],
    completion: usize,
    state: i32,
}

const ERROR: usize = 2;
const COMPLETED: usize = 1;
const ACTIVE: i32 = 2;
const ERROR_PENDING: i32 = 19;
/// The status lies well within this much, and every request is larger.
const SEARCHED_BYTES: usize = 96;

#[derive(Default)]
pub struct EarlyFailures {
    /// Where a request has its `Progress`. 0 for another MPI, or an Open MPI that has moved it.
    offset: AtomicUsize,
}

impl EarlyFailures {
    /// Looks for what Open MPI puts in its predefined request for operations that are over at once.
    ///
    /// # Safety
    /// The MPI is Open MPI, and has started.
    pub unsafe fn learn_layout(&self, abi: &Abi) {
        let empty = Progress { status: [abi.proc_null, -1, SUCCESS, 0, 0, 0], completion: COMPLETED, state: ACTIVE };
        // SAFETY: the caller's promise.
        let is_at = |offset: &usize| unsafe { progress(abi.finished_request, *offset) } == empty;
        self.offset.store((8..=SEARCHED_BYTES).step_by(8).find(is_at).unwrap_or(0), Ordering::Relaxed);
    }

    /// Whether one of the requests has failed. If so, it fills in the statuses that the wait would give.
    ///
    /// # Safety
    /// The MPI is about to read these requests, and there is room for their statuses.
    #[inline(always)]
    pub unsafe fn found(&self, requests: *const u8, count: usize, statuses: *mut u8) -> bool {
        let offset = self.offset.load(Ordering::Relaxed);
        // SAFETY: the caller's promise. A null pointer is left for the MPI to report.
        let handle =
            |index| Some(unsafe { requests.cast::<usize>().add(index).read_unaligned() }).filter(|&it| it != 0);
        // SAFETY: as above; the offset has been checked.
        let done = |index| unsafe { status_if_done(handle(index)?, offset) };
        let has_failed = offset != 0 && (0..count).filter_map(done).any(|status| status[ERROR] != SUCCESS);
        if has_failed {
            rarely();
            for index in 0..count {
                let status = done(index).unwrap_or([0, 0, ERROR_PENDING, 0, 0, 0]);
                // SAFETY: the caller's promise.
                unsafe { statuses.cast::<[i32; 6]>().add(index).write(status) };
            }
        }
        has_failed
    }
}

/// Until then a status is unset, or that of an earlier use.
#[inline(always)]
unsafe fn status_if_done(request: usize, offset: usize) -> Option<[i32; 6]> {
    // SAFETY: as for `progress`.
    let Progress { status, completion, state } = unsafe { progress(request, offset) };
    (completion == COMPLETED && state == ACTIVE).then_some(status)
}

#[inline(always)]
unsafe fn progress(request: usize, offset: usize) -> Progress {
    // SAFETY: the callers pass a live request, which another thread may be completing.
    unsafe { ((request + offset) as *const Progress).read_volatile() }
}
