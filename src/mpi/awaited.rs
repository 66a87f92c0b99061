//! What a call that hangs is waiting for.
//!
//! Another thread works this out from the call's arguments while the owner is held back, so a call that does not hang
//! pays nothing for it. That thread may ask the MPI nothing.

use std::ptr::NonNull;
use std::sync::atomic::Ordering;

use super::abi::{Family, Handle};
use super::api::Mode;
use super::call::Binding;
use super::library::Library;
use crate::event::{Group, Operation, Record, Thread, Ticks};
use crate::loader::detour::Args;

/// The requests of a larger wait are not looked at.
const MOST_REQUESTS: usize = 1 << 16;

/// The last call that a thread has entered.
#[derive(Clone, Copy)]
pub struct Latest {
    pub(super) binding: NonNull<Binding>,
    pub(super) args: Args,
}

/// A peer whose world rank is not known yet is given as -2 less its rank in the communicator.
pub fn awaited(thread: &Thread) -> Option<Vec<Record>> {
    let (Latest { binding, args }, open) = (thread.latest_call?, thread.open_call()?);
    // SAFETY: bindings are never freed.
    let binding = unsafe { binding.as_ref() };
    let (function, library) = (binding.function, binding.library?);
    if !std::ptr::eq(open.name, function.name) || function.mode != Mode::Blocking {
        return None;
    }
    let message = |operation, peer, comm| addressed(library, operation, args, peer, comm);
    let collective = |position| {
        let comm = library.abi.handle(args.word(position));
        Some(Record::new(Operation::Barrier, known_id(library, comm)?))
    };
    let records = match function.shape {
        "wait" => return requests(library, args.word(0), 1),
        "waitall" | "waitany" | "waitsome" => return requests(library, args.word(1), args.int(0).try_into().ok()?),
        "send" => [message(Operation::Send, 3, 5), None],
        "receive" => [message(Operation::Post, 3, 5), None],
        "exchange" => [message(Operation::Send, 3, 10), message(Operation::Post, 8, 10)],
        "exchange_in_place" => [message(Operation::Send, 3, 7), message(Operation::Post, 5, 7)],
        "probe" | "match" => [message(Operation::Probe, 0, 2), None],
        "barrier" | "dup" | "new_child" => [collective(0), None],
        "new_window" => [collective(function.position), None],
        _ if function.group == Group::Collective => [collective(function.arity - 1), None],
        _ => return None,
    };
    Some(records.into_iter().flatten().collect())
}

fn known_id(library: &Library, comm: Handle) -> Option<u64> {
    let predefined = [library.abi.world, library.abi.own].iter().position(|&handle| handle == comm);
    predefined.map(|id| id as u64).or_else(|| Some(library.communicators.by_handle.get(comm)?.live()?.info.id))
}

/// The tag follows the peer.
fn addressed(library: &Library, operation: Operation, args: Args, peer: usize, comm: usize) -> Option<Record> {
    let (rank, tag) = (args.int(peer), args.int(peer + 1).max(Record::UNKNOWN));
    let comm = known_id(library, library.abi.handle(args.word(comm)))?;
    let peer = if rank < 0 { Record::UNKNOWN } else { (-2i32).saturating_sub(rank) };
    (rank != library.abi.proc_null).then_some(Record { peer, tag, ..Record::new(operation, comm) })
}

fn requests(library: &Library, array: usize, count: usize) -> Option<Vec<Record>> {
    let mut handles = vec![0usize; Some(count).filter(|&count| count <= MOST_REQUESTS)?];
    let bytes = count * if library.abi.family == Family::Mpich { 4 } else { 8 };
    let to = libc::iovec { iov_base: handles.as_mut_ptr().cast(), iov_len: bytes };
    let from = libc::iovec { iov_base: array as _, iov_len: bytes };
    // The kernel copies them, since a call that a `longjmp` has left still looks open, with any arguments.
    // SAFETY: `handles` has room for `count` handles of any MPI, and a bad source only fails the call.
    if unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } != bytes as isize {
        return None;
    }
    let (mut records, threaded) = (Vec::new(), library.threaded.load(Ordering::Relaxed));
    for index in 0..count {
        // SAFETY: it was just copied.
        let request = unsafe { library.abi.handle_at(handles.as_ptr().cast(), index) };
        library.requests.by_request.visit(threaded, request, Ticks::MAX, |pending| {
            records.extend(Some(pending.record).filter(|record| record.request != 0));
            true
        });
    }
    Some(records)
}
