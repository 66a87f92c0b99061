//! Waits and tests: which of their requests they have completed.

use super::plain;
use super::request::{discard, failure, finish, note_done};
use super::room::with_room;
use crate::event::rarely;
use crate::loader::detour::Args;
use crate::mpi::abi::{Abi, Family, Handle, SUCCESS, Status, StatusField};
use crate::mpi::call::{Binding, Call};
use crate::mpi::error_handlers;

/// Which of its requests a call completes.
pub const ONE: u8 = 0;
pub const EVERY: u8 = 1;
pub const ANY: u8 = 2;
pub const SOME: u8 = 3;

/// What it does with them. A look is a test that leaves them active.
pub const WAIT: u8 = 0;
pub const TEST: u8 = 1;
pub const LOOK: u8 = 2;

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
    // SAFETY: the shape; the room is for that count.
    unsafe {
        with_room(
            count,
            #[inline(always)]
            |room| complete_in::<WHICH, HOW>(binding, args, count, room),
        )
        .unwrap_or_else(|| plain(binding, args))
    }
}

/// The arrays of a call.
#[derive(Clone, Copy)]
struct Arrays {
    count: usize,
    requests: *const u8,
    /// The handles before the call, as the MPI overwrites those of what it completes.
    before: *const u8,
    statuses: *const u8,
}

#[inline(always)]
unsafe fn complete_in<const WHICH: u8, const HOW: u8>(
    binding: &'static Binding,
    args: Args,
    count: usize,
    room: *mut u64,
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
            rarely();
            return plain(binding, args);
        };
        let abi = &library.abi;
        abi.copy_handles(requests, room.cast(), count);
        let (mut statuses, mut known_code) = (args.pointer::<u8>(status_position), SUCCESS);
        if statuses as usize == abi.status_ignore {
            statuses = room.add(count).cast();
            if (WHICH, HOW) == (EVERY, WAIT) && library.early_failures.found(requests, count, statuses) {
                known_code = abi.error_in_status;
            } else {
                args.replace(status_position, statuses as usize);
            }
        }
        let entered = binding.enter(args, || HOW != WAIT);
        let result: usize = binding.forward(entered, args);
        let code = error_handlers::true_code(result, entered.begin) | known_code;
        // A test's flag comes before its status; `Testsome` has a count instead.
        if HOW != WAIT
            && code == SUCCESS
            && entered.begin.is_some()
            && args.pointer::<i32>(if WHICH == SOME { 2 } else { status_position - 1 }).read() == 0
        {
            entered.poll_failed(|| {});
            return result;
        }
        binding.leave(
            entered,
            args,
            #[inline(always)]
            |call| {
                let arrays = Arrays { count, requests, before: room.cast(), statuses };
                let is_hidden = WHICH == EVERY && HOW != LOOK && code == SUCCESS && hides_truncation(abi, arrays);
                let code = if is_hidden { abi.error_in_status } else { code };
                if code != SUCCESS {
                    return after_error::<WHICH, HOW>(&mut call.copy(), arrays, code);
                }
                each_completed::<WHICH>(
                    call,
                    arrays,
                    #[inline(always)]
                    |call, request, status| end::<HOW>(call, request, status),
                );
            },
        );
        result
    }
}

/// Open MPI 4 gives success for a persistent receive that was truncated. It always sets the statuses' codes.
#[inline(always)]
unsafe fn hides_truncation(abi: &Abi, Arrays { count, statuses, .. }: Arrays) -> bool {
    // SAFETY: the call has completed all its requests.
    let code = |nth| unsafe { abi.status_field(Status(statuses.add(nth * abi.status_bytes)), StatusField::Error) };
    abi.family == Family::OpenMpi && (0..count).any(|nth| abi.is_truncation(code(nth)))
}

#[inline(always)]
unsafe fn end<const HOW: u8>(call: &mut Call, request: Handle, status: Status) {
    // SAFETY: the caller has the request's status.
    unsafe { if HOW == LOOK { note_done(call, request, status) } else { finish(call, request, status) } }
}

/// The call has written its indices and statuses.
#[inline(always)]
unsafe fn each_completed<const WHICH: u8>(
    call: &mut Call,
    Arrays { count, before, statuses, .. }: Arrays,
    mut visit: impl FnMut(&mut Call, Handle, Status),
) {
    let (abi, args) = (&call.library.abi, call.args);
    // SAFETY: the caller's promise; every index is checked.
    unsafe {
        // `MPI_UNDEFINED` is negative.
        let given = |position, index| usize::try_from(args.pointer::<i32>(position).add(index).read()).ok();
        let completed = match WHICH {
            _ if statuses.is_null() => 0,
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
            if let Some(index) = index.filter(|&index| index < count) {
                visit(call, abi.handle_at(before, index), Status(statuses.add(nth * abi.status_bytes)));
            }
        }
    }
}

/// Some requests may have completed all the same. Others that the MPI has freed have failed.
#[cold]
unsafe fn after_error<const WHICH: u8, const HOW: u8>(call: &mut Call, arrays: Arrays, code: i32) {
    let (abi, has_many) = (&call.library.abi, matches!(WHICH, EVERY | SOME));
    let has_results = if has_many { abi.is_in_status(code) } else { abi.is_truncation(code) };
    // SAFETY: with these codes the call has written its results; both arrays have `count` handles.
    unsafe {
        if has_results {
            each_completed::<WHICH>(call, arrays, |call, request, status| {
                let code = if has_many { abi.status_field(status, StatusField::Error) } else { code };
                call.is_truncated = abi.is_truncation(code);
                if code == SUCCESS || call.is_truncated {
                    end::<HOW>(call, request, status);
                }
            });
        }
        for index in 0..arrays.count {
            let [before, after] = [arrays.before, arrays.requests].map(|handles| abi.handle_at(handles, index));
            if before != after {
                discard(call, before, |_, pending| Some(failure(pending, abi.is_truncation(code))));
            }
        }
    }
}
