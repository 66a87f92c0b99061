//! Starting, completing, cancelling and freeing requests.

use std::mem::MaybeUninit;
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

/// Calls with up to this many requests keep their copies on the stack.
const FEW: usize = 32;
/// A handle and a status of any MPI.
const WORDS_A_REQUEST: usize = 5;

pub unsafe fn start(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    restart(call, unsafe { call.handle_behind(0) });
    Some(())
}

pub unsafe fn start_all(call: &mut Call) -> Option<()> {
    for index in 0..call.count(0) as usize {
        // SAFETY: the shape.
        restart(call, unsafe { call.library.abi.handle_at(call.args.pointer(1), index) });
    }
    Some(())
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
    // SAFETY: the shape.
    unsafe {
        let request = handle_to_free(binding, args, 0);
        let is_cancelled_receive = |pending: &Pending| pending.cancel_requested && pending.outcome != Outcome::Booked;
        traced(binding, args, &mut |call| request.map(|request| discard(call, request, is_cancelled_receive)))
    }
}

/// Forgets a request that is gone with no result.
fn discard(call: &mut Call, request: Handle, came_to_nothing: impl FnOnce(&Pending) -> bool) {
    call.library.requests.by_request.visit(call.is_threaded(), request, call.begin, |pending| {
        if pending.record.request != 0 && came_to_nothing(pending) {
            call.emit(&cancellation(pending));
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

/// The waits, and with `TEST` the tests.
pub unsafe extern "C-unwind" fn complete<const WHICH: u8, const TEST: bool>(
    binding: &'static Binding,
    args: Args,
) -> usize {
    let count = if WHICH == ONE { 1 } else { args.int(0).max(0) as usize };
    if count > FEW {
        // SAFETY: the shape.
        return unsafe { complete_many::<WHICH, TEST>(binding, args, count) };
    }
    let mut room = [MaybeUninit::uninit(); FEW * WORDS_A_REQUEST];
    // SAFETY: the shape.
    unsafe { complete_in::<WHICH, TEST, false>(binding, args, count, room.as_mut_ptr()) }
}

#[inline(never)]
unsafe fn complete_many<const WHICH: u8, const TEST: bool>(
    binding: &'static Binding,
    args: Args,
    count: usize,
) -> usize {
    // Taken away from the thread, as a callback may wait too.
    let borrow = |thread: &mut event::Thread| {
        thread.scratch.try_reserve(count * WORDS_A_REQUEST).ok().map(|()| std::mem::take(&mut thread.scratch))
    };
    // SAFETY: the shape; the room is large enough.
    unsafe {
        let Some(Some(mut room)) = event::with_thread(borrow) else { return plain(binding, args) };
        let result = complete_in::<WHICH, TEST, true>(binding, args, count, room.spare_capacity_mut().as_mut_ptr());
        event::with_thread(|thread| thread.scratch = room);
        result
    }
}

/// `room` has `WORDS_A_REQUEST` words for each of `count` requests. `MANY` gives each caller its own copy to inline.
#[inline(always)]
unsafe fn complete_in<const WHICH: u8, const TEST: bool, const MANY: bool>(
    binding: &'static Binding,
    args: Args,
    count: usize,
    room: *mut MaybeUninit<u64>,
) -> usize {
    let requests = args.pointer::<u8>(usize::from(WHICH != ONE));
    let status_position = match WHICH {
        ONE => 1 + usize::from(TEST),
        EVERY => 2 + usize::from(TEST),
        ANY => 3 + usize::from(TEST),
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
        let entered = binding.enter(args, || TEST);
        let result: usize = binding.forward(entered, args);
        let code = error_handlers::true_code(result, entered.begin);
        // A test's flag comes before its status; `Testsome` has a count instead.
        if TEST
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
                            finish(call, abi.handle_at(before, index), status);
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
            discard(call, before, |_| true);
        }
    }
}

/// Books the end of a request that has completed with this status.
#[inline(always)]
unsafe fn finish(call: &mut Call, request: Handle, status: Status) {
    let library = call.library;
    library.requests.by_request.visit(
        call.is_threaded(),
        request,
        call.begin,
        #[inline(always)]
        |pending| {
            if pending.record.request != 0 {
                let posted = &pending.record;
                // SAFETY: the MPI has filled in the status, as far as this kind of request has one.
                let record = unsafe {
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
                };
                call.emit(&record);
            }
            (pending.record.request, pending.cancel_requested) = (0, false);
            pending.persistent
        },
    );
}
