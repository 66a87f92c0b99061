//! Puts, gets and accumulates, booked at the origin, and the calls that synchronise them.

use crate::event::{Operation, Record};
use crate::mpi::call::Call;

/// A record on the call's window, which is its last argument. None if the target is `MPI_PROC_NULL`.
#[inline(always)]
fn on_window(call: &Call, operation: Operation, target: Option<usize>) -> Option<Record> {
    let library = call.library;
    let rank = target.map(|position| call.args.int(position));
    if rank == Some(library.abi.proc_null) {
        return None;
    }
    let comm = library.communicators.by_window.get(call.handle(call.last())).and_then(|slot| slot.get(call.begin));
    let peer = comm.zip(rank).map_or(Record::UNKNOWN, |(comm, rank)| comm.world_rank(library, rank));
    Some(Record { peer, ..Record::new(operation, comm.map_or(Record::NO_COMM, |comm| comm.info.id)) })
}

/// `bytes` gives what was sent and received, and is asked only if there is a target.
#[inline(always)]
unsafe fn access(call: &mut Call, target: usize, bytes: impl FnOnce(&Call) -> [u64; 2]) -> Option<()> {
    let record = on_window(call, Operation::Remote, Some(target))?;
    let [sent, received] = bytes(call);
    // SAFETY: decoders run after success.
    unsafe { call.book(Record { sent, received, ..record }) };
    Some(())
}

/// With `MPI_NO_OP` the origin's buffer, count and type are ignored.
fn sends(call: &Call, operation: usize) -> bool {
    call.handle(operation) != call.library.abi.no_op
}

pub unsafe fn put(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe { access(call, 3, |call| [call.bytes(1), 0]) }
}

pub unsafe fn get(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe { access(call, 3, |call| [0, call.bytes(1)]) }
}

pub unsafe fn get_accumulate(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe { access(call, 6, |call| [if sends(call, 10) { call.bytes(1) } else { 0 }, call.bytes(4)]) }
}

pub unsafe fn fetch_and_op(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe { access(call, 3, |call| [sends(call, 5).into(), 1].map(|count| call.size_of(count, call.handle(2)))) }
}

pub unsafe fn compare_and_swap(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe { access(call, 4, |call| [call.size_of(1, call.handle(3)); 2]) }
}

pub fn sync(call: &mut Call) -> Option<()> {
    on_window(call, Operation::Sync, None).map(|record| call.emit(&record))
}

pub fn sync_target(call: &mut Call) -> Option<()> {
    on_window(call, Operation::Sync, Some(call.function.position)).map(|record| call.emit(&record))
}
