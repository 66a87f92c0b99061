//! One request's life: its start, its end, and being cancelled or freed.

use std::sync::PoisonError;
use std::sync::atomic::Ordering;

use super::message::arrival;
use super::room::with_room;
use super::{handle_to_free, plain, traced};
use crate::event::{self, Operation, Record, Ticks};
use crate::loader::detour::Args;
use crate::mpi::abi::{Handle, Status};
use crate::mpi::call::{Binding, Call};
use crate::mpi::requests::{Outcome, Pending};

/// `MPI_Start`, and with `ALL` `MPI_Startall`. Open MPI replaces a send whose last message is still on its way.
pub unsafe extern "C-unwind" fn start<const ALL: bool>(binding: &'static Binding, args: Args) -> usize {
    let (count, requests) = (if ALL { args.int(0).max(0) as usize } else { 1 }, args.pointer::<u8>(usize::from(ALL)));
    // SAFETY: the shape; `before` has room for the handles, which the MPI is about to read too.
    unsafe {
        let Some(library) = binding.library.filter(|_| !requests.is_null()) else { return plain(binding, args) };
        let start = |room: *mut u64| {
            let before = room.cast::<u8>();
            library.abi.copy_handles(requests, before, count);
            binding.trace(
                args,
                #[inline(always)]
                |call| {
                    for index in 0..count {
                        let [old, new] = [before, requests].map(|handles| library.abi.handle_at(handles, index));
                        if old != new {
                            follow_replacement(&call.copy(), old, new);
                        }
                        restart(call, new);
                    }
                },
            )
        };
        with_room(count, start).unwrap_or_else(|| plain(binding, args))
    }
}

#[cold]
fn follow_replacement(call: &Call, old: Handle, new: Handle) {
    let (table, mut moved) = (&call.library.requests.by_request, None);
    table.visit(call.is_threaded(), old, call.begin, |pending| {
        moved = Some(Pending { communicator: pending.communicator.take(), posted: call.end, ..*pending });
        false
    });
    if let Some(pending) = moved {
        table.post(call.is_threaded(), new, || pending);
    }
}

#[inline(always)]
fn restart(call: &mut Call, request: Handle) {
    call.library.requests.by_request.visit(
        call.is_threaded(),
        request,
        Ticks::MAX,
        #[inline(always)]
        |pending| {
            call.start(&mut pending.record, pending.outcome);
            true
        },
    );
}

/// Noted beforehand, as another thread's wait may return first.
pub unsafe extern "C-unwind" fn cancel(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the shape.
    if let Some((library, request)) = binding.library.zip(unsafe { handle_to_free(binding, args, 0) }) {
        let note = |pending: &mut Pending| {
            pending.cancel_requested = true;
            true
        };
        let threaded = library.threaded.load(Ordering::Relaxed);
        event::with_thread(|_| library.requests.by_request.visit(threaded, request, Ticks::MAX, note));
    }
    // SAFETY: this is its handler.
    unsafe { plain(binding, args) }
}

pub unsafe extern "C-unwind" fn free_request(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the shape; a status that was seen is the MPI's own, for this operation.
    unsafe {
        let request = handle_to_free(binding, args, 0);
        traced(binding, args, &mut |call| {
            let seen = call.library.requests.seen_done.get(request?);
            let (id, mut status) =
                seen.map(|seen| *seen.lock().unwrap_or_else(PoisonError::into_inner)).unwrap_or_default();
            discard(call, request?, |call, pending| match pending.record.request == id {
                true => Some(ending(call, pending, Status(status.as_mut_ptr().cast()))),
                false => {
                    (pending.cancel_requested && pending.outcome != Outcome::Booked).then(|| cancellation(pending))
                }
            });
            Some(())
        })
    }
}

/// Keeps the status for `free_request`. To ask for it there could run an error handler.
pub(super) unsafe fn note_done(call: &Call, request: Handle, status: Status) {
    let requests = &call.library.requests;
    requests.by_request.visit(call.is_threaded(), request, Ticks::MAX, |pending| {
        let mut seen = requests.seen_done.slot(request).lock().unwrap_or_else(PoisonError::into_inner);
        seen.0 = pending.record.request;
        // SAFETY: the words have room for a status of any MPI.
        unsafe { status.0.copy_to(seen.1.as_mut_ptr().cast(), call.library.abi.status_bytes) };
        true
    });
}

/// Forgets a request that is gone, and books how its operation ended where that is known.
pub(super) fn discard(call: &mut Call, request: Handle, end: impl FnOnce(&Call, &Pending) -> Option<Record>) {
    call.library.requests.by_request.visit(call.is_threaded(), request, call.begin, |pending| {
        if let Some(record) = (pending.record.request != 0).then(|| end(call, pending)).flatten() {
            call.emit(&record);
        }
        false
    });
}

#[inline(always)]
fn cancellation(pending: &Pending) -> Record {
    Record { operation: Operation::Cancelled, received: 0, ..pending.record }
}

/// With one truncated receive, Open MPI frees the others of that call. Each has taken a message.
pub(super) fn failure(pending: &Pending, is_truncation: bool) -> Record {
    let took_message = is_truncation && pending.outcome == Outcome::Message;
    Record { operation: if took_message { Operation::Receive } else { Operation::Cancelled }, ..cancellation(pending) }
}

/// Books the end of a request that has completed with this status.
#[inline(always)]
pub(super) unsafe fn finish(call: &mut Call, request: Handle, status: Status) {
    call.library.requests.by_request.visit(
        call.is_threaded(),
        request,
        call.begin,
        #[inline(always)]
        |pending| {
            if pending.record.request != 0 {
                // SAFETY: the caller's promise.
                let record = unsafe { ending(call, pending, status) };
                call.emit(&record);
            }
            (pending.record.request, pending.cancel_requested) = (0, false);
            pending.persistent
        },
    );
}

#[inline(always)]
unsafe fn ending(call: &Call, pending: &Pending, status: Status) -> Record {
    let (library, posted) = (call.library, &pending.record);
    // SAFETY: the MPI has filled in the status, as far as this kind of request has one.
    unsafe {
        match pending.outcome {
            _ if pending.cancel_requested && library.was_cancelled(status) => cancellation(pending),
            Outcome::Booked => Record { operation: Operation::Done, ..*posted },
            Outcome::Message => arrival(call, posted, pending.communicator.as_deref(), status),
            Outcome::Declared if call.is_truncated => Record { operation: Operation::Receive, received: 0, ..*posted },
            Outcome::Declared => Record { operation: Operation::Receive, ..*posted },
            Outcome::Read => {
                let received = library.status_size(status).min(posted.received);
                crate::sources::files::mpi_io::read_completed(posted.request, received);
                Record { received, ..*posted }
            }
        }
    }
}
