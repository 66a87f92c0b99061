//! Starting, completing, cancelling and freeing requests.

use std::mem::MaybeUninit;
use std::sync::PoisonError;
use std::sync::atomic::Ordering;

use super::message::arrival;
use super::{handle_to_free, plain, traced};
use crate::event::{self, Operation, Record, Ticks};
use crate::loader::detour::Args;
use crate::mpi::abi::{Handle, SUCCESS, Status, StatusField};
use crate::mpi::call::{Binding, Call};
use crate::mpi::error_handlers;
use crate::mpi::requests::{Outcome, Pending};

/// Which of its requests a call completes.
pub const ONE: u8 = 0;
pub const EVERY: u8 = 1;
pub const ANY: u8 = 2;
pub const SOME: u8 = 3;

/// What it does with them. A look is a test that leaves them active.
pub const WAIT: u8 = 0;
pub const TEST: u8 = 1;
pub const LOOK: u8 = 2;

/// Calls with up to this many requests keep their copies on the stack.
const FEW: usize = 32;
/// A handle and a status of any MPI.
const WORDS_A_REQUEST: usize = 5;

/// `MPI_Start`, and with `ALL` `MPI_Startall`. Open MPI replaces a send whose last message is still on its way.
pub unsafe extern "C-unwind" fn start<const ALL: bool>(binding: &'static Binding, args: Args) -> usize {
    let (count, requests) = (if ALL { args.int(0).max(0) as usize } else { 1 }, args.pointer::<u8>(usize::from(ALL)));
    let (mut few, mut many) = ([MaybeUninit::<Handle>::uninit(); FEW * WORDS_A_REQUEST], Vec::<Handle>::new());
    let has_room = count <= few.len() || many.try_reserve(count).is_ok();
    let before: *mut u8 = if count <= few.len() { few.as_mut_ptr().cast() } else { many.as_mut_ptr().cast() };
    // SAFETY: the shape; `before` has room for the handles, which the MPI is about to read too.
    unsafe {
        let Some(library) = binding.library.filter(|_| has_room && !requests.is_null()) else {
            return plain(binding, args);
        };
        library.abi.copy_handles(requests, before, count);
        binding.trace(args, |call| {
            for index in 0..count {
                let [old, new] = [before, requests].map(|handles| library.abi.handle_at(handles, index));
                if old != new {
                    follow_replacement(call, old, new);
                }
                restart(call, new);
            }
        })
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
    call.library.requests.by_request.visit(call.is_threaded(), request, Ticks::MAX, |pending| {
        call.start(&mut pending.record, pending.outcome);
        true
    });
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
unsafe fn note_done(call: &Call, request: Handle, status: Status) {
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
fn discard(call: &mut Call, request: Handle, end: impl FnOnce(&Call, &Pending) -> Option<Record>) {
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

/// A call that only looks: its flag, or its count of results, is at the shape's position.
pub unsafe extern "C-unwind" fn poll(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the shape.
    unsafe { binding.trace_poll(args, true, || args.pointer::<i32>(binding.function.position).read() == 0, |_| {}) }
}

/// The waits, the tests and the forms of `MPI_Request_get_status`.
pub unsafe extern "C-unwind" fn complete<const WHICH: u8, const HOW: u8>(
    binding: &'static Binding,
    args: Args,
) -> usize {
    let count = if WHICH == ONE { 1 } else { args.int(0).max(0) as usize };
    if count > FEW {
        // SAFETY: the shape.
        return unsafe { complete_many::<WHICH, HOW>(binding, args, count) };
    }
    let mut room = [MaybeUninit::uninit(); FEW * WORDS_A_REQUEST];
    // SAFETY: the shape.
    unsafe { complete_in::<WHICH, HOW, false>(binding, args, count, room.as_mut_ptr()) }
}

#[inline(never)]
unsafe fn complete_many<const WHICH: u8, const HOW: u8>(binding: &'static Binding, args: Args, count: usize) -> usize {
    // Taken away from the thread, as a callback may wait too.
    let borrow = |thread: &mut event::Thread| {
        thread.scratch.try_reserve(count * WORDS_A_REQUEST).ok().map(|()| std::mem::take(&mut thread.scratch))
    };
    // SAFETY: the shape; the room is large enough.
    unsafe {
        let Some(Some(mut room)) = event::with_thread(borrow) else { return plain(binding, args) };
        let result = complete_in::<WHICH, HOW, true>(binding, args, count, room.spare_capacity_mut().as_mut_ptr());
        event::with_thread(|thread| thread.scratch = room);
        result
    }
}

/// `room` has `WORDS_A_REQUEST` words for each of `count` requests. `MANY` gives each caller its own copy to inline.
#[inline(always)]
unsafe fn complete_in<const WHICH: u8, const HOW: u8, const MANY: bool>(
    binding: &'static Binding,
    args: Args,
    count: usize,
    room: *mut MaybeUninit<u64>,
) -> usize {
    // Only this form takes the handle itself. On our processors a word starts with its low half.
    let by_value = args.word(0);
    let requests = match (WHICH, HOW) {
        (ONE, LOOK) => (&raw const by_value).cast(),
        _ => args.pointer::<u8>(usize::from(WHICH != ONE)).cast_const(),
    };
    let status_position = match WHICH {
        ONE => 1 + usize::from(HOW != WAIT),
        EVERY => 2 + usize::from(HOW != WAIT),
        ANY => 3 + usize::from(HOW != WAIT),
        _ => 4,
    };
    // SAFETY: the positions are those of the standard. Before the call we read only what the MPI will read,
    // and afterwards only what it has written.
    unsafe {
        let Some(library) = binding.library.filter(|_| !requests.is_null() || count == 0) else {
            return plain(binding, args);
        };
        let abi = &library.abi;
        // The MPI overwrites the handles of what it completes.
        let before = room.cast::<u8>();
        abi.copy_handles(requests, before, count);
        if args.word(status_position) == abi.status_ignore {
            args.replace(status_position, room.add(count) as usize);
        }
        let entered = binding.enter(args, || HOW != WAIT);
        let result: usize = binding.forward(entered, args);
        let code = error_handlers::true_code(result, entered.begin);
        // A test's flag comes before its status; `Testsome` has a count instead.
        if HOW != WAIT
            && code == SUCCESS
            && entered.begin.is_some()
            && args.pointer::<i32>(if WHICH == SOME { 2 } else { status_position - 1 }).read() == 0
        {
            entered.poll_failed();
            return result;
        }
        binding.leave(
            entered,
            args,
            #[inline(always)]
            |call| {
                let statuses = args.pointer::<u8>(status_position);
                if !statuses.is_null()
                    && (code == SUCCESS || code == abi.error_in_status && matches!(WHICH, EVERY | SOME))
                {
                    // `MPI_UNDEFINED` is negative.
                    let given = |position, index| usize::try_from(args.pointer::<i32>(position).add(index).read()).ok();
                    let completed = match WHICH {
                        EVERY => count,
                        SOME => given(2, 0).unwrap_or(0).min(count),
                        _ => 1,
                    };
                    for nth in 0..completed {
                        let index = match WHICH {
                            ANY => given(2, 0),
                            SOME => given(3, nth),
                            _ => Some(nth),
                        };
                        let status = Status(statuses.add(nth * abi.status_bytes));
                        let succeeded = code == SUCCESS || abi.status_field(status, StatusField::Error) == SUCCESS;
                        if let Some(index) = index.filter(|&index| index < count && succeeded) {
                            match HOW {
                                LOOK => note_done(call, abi.handle_at(before, index), status),
                                _ => finish(call, abi.handle_at(before, index), status),
                            }
                        }
                    }
                }
                if code != SUCCESS {
                    discard_failed(&mut call.copy(), before, requests, count);
                }
            },
        );
        result
    }
}

/// After an error, the requests that the MPI has freed and that are still known have failed.
#[cold]
unsafe fn discard_failed(call: &mut Call, before: *const u8, after: *const u8, count: usize) {
    for index in 0..count {
        // SAFETY: both arrays have `count` handles.
        let [before, after] = [before, after].map(|handles| unsafe { call.library.abi.handle_at(handles, index) });
        if before != after {
            discard(call, before, |_, pending| Some(cancellation(pending)));
        }
    }
}

/// Books the end of a request that has completed with this status.
#[inline(always)]
unsafe fn finish(call: &mut Call, request: Handle, status: Status) {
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
            Outcome::Declared => Record { operation: Operation::Receive, ..*posted },
            Outcome::Read => {
                let received = library.status_size(status).min(posted.received);
                crate::sources::files::mpi_io::read_completed(posted.request, received);
                Record { received, ..*posted }
            }
        }
    }
}
