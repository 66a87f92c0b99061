//! Sends, receives and probes.

use std::sync::Once;

use mpinvtx_format::NoteKind;

use super::{StatusRoom, handle_to_free, last_status};
use crate::event::{Operation, Record};
use crate::loader::detour::Args;
use crate::mpi::abi::{Family, Handle, Status, StatusField};
use crate::mpi::api::Mode;
use crate::mpi::call::{Binding, Call};
use crate::mpi::communicator::Communicator;
use crate::mpi::requests::{Outcome, Pending};
use crate::sinks::recorder;

/// A record with the peer at this position and the tag after it. None for `MPI_PROC_NULL`.
#[inline(always)]
fn addressed(call: &Call, operation: Operation, comm: &Communicator, position: usize) -> Option<Record> {
    let peer = Some(call.args.int(position)).filter(|&peer| peer != call.library.abi.proc_null)?;
    let (peer, tag) = (comm.world_rank(call.library, peer), call.args.int(position + 1).max(Record::UNKNOWN));
    Some(Record { peer, tag, ..Record::new(operation, comm.info.id) })
}

/// `posted`, with what the status says has arrived. A wildcard source needs the communicator.
#[inline(always)]
pub unsafe fn arrival(call: &Call, posted: &Record, comm: Option<&Communicator>, status: Status) -> Record {
    let library = call.library;
    // SAFETY: the MPI has filled in the status.
    unsafe {
        let source = || library.abi.status_field(status, StatusField::Source);
        let peer = comm.map_or(posted.peer, |comm| comm.world_rank(library, source()));
        let tag = library.abi.status_field(status, StatusField::Tag);
        let received = if call.is_truncated { 0 } else { library.status_size(status) };
        Record { operation: Operation::Receive, peer, tag, received, ..*posted }
    }
}

/// The arguments begin with buffer, count, type, destination and tag.
#[inline(always)]
unsafe fn outgoing(call: &Call, comm: &Communicator) -> Option<Record> {
    let record = addressed(call, Operation::Send, comm, 3)?;
    // SAFETY: there is a destination, so the type matters.
    Some(Record { sent: unsafe { call.bytes(1) }, ..record })
}

/// The receive with its source at this position, and for a wildcard its communicator.
#[inline(always)]
fn posting<'a>(call: &Call, comm: &'a Communicator, source: usize) -> Option<(Record, Option<&'a Communicator>)> {
    let posted = addressed(call, Operation::Post, comm, source)?;
    Some((posted, (call.args.int(source) == call.library.abi.any_source).then_some(comm)))
}

#[inline(always)]
unsafe fn incoming(call: &mut Call, comm: &Communicator, source: usize) -> Option<()> {
    let (posted, wildcard) = posting(call, comm, source)?;
    // SAFETY: the last argument is the status or the request, as the mode says.
    unsafe {
        match call.function.mode {
            Mode::Blocking => call.emit(&arrival(call, &posted, wildcard, last_status(call)?)),
            _ => call.post(posted, Outcome::Message, wildcard),
        }
    }
    Some(())
}

#[inline(always)]
pub unsafe fn send(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe {
        let comm = call.communicator(5)?;
        call.book(outgoing(call, comm)?);
    }
    Some(())
}

#[inline(always)]
pub unsafe fn receive(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe {
        let comm = call.communicator(5)?;
        incoming(call, comm, 3)
    }
}

pub unsafe fn exchange(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe { send_and_receive(call, 8, 6) }
}

pub unsafe fn exchange_in_place(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe { send_and_receive(call, 5, 1) }
}

#[inline(always)]
unsafe fn send_and_receive(call: &mut Call, source: usize, receive_count: usize) -> Option<()> {
    // SAFETY: source, tag and communicator follow one another.
    unsafe {
        let comm = call.communicator(source + 2)?;
        let Some(sent) = outgoing(call, comm) else { return incoming(call, comm, source) };
        // One request stands for both halves, and is kept for the receive.
        if call.args.int(source) == call.library.abi.proc_null {
            call.book(sent)
        } else {
            call.emit(&sent)
        }
        if call.function.mode == Mode::Request && call.library.abi.family != Family::OpenMpi {
            let (posted, wildcard) = posting(call, comm, source)?;
            call.post(Record { received: call.bytes(receive_count), ..posted }, Outcome::Declared, wildcard);
            note_declared_size();
            return Some(());
        }
        incoming(call, comm, source)
    }
}

fn note_declared_size() {
    static NOTED: Once = Once::new();
    let text = "this MPI does not say what MPI_Isendrecv has received, so the bytes received are an upper bound";
    NOTED.call_once(|| recorder::note(NoteKind::Coarse, text));
}

/// Both sides name the same number of bytes, and no wildcard.
pub unsafe fn partitioned<const SEND: bool>(call: &mut Call) -> Option<()> {
    // SAFETY: the shape. The count has 64 bits in every form.
    unsafe {
        let comm = call.communicator(6)?;
        let record = addressed(call, if SEND { Operation::Send } else { Operation::Post }, comm, 4)?;
        let count = (call.args.int(1) as u64).saturating_mul(call.args.word(2) as u64);
        let bytes = call.size_of(count, call.handle(3));
        match SEND {
            true => call.book(Record { sent: bytes, ..record }),
            false => call.post(Record { received: bytes, ..record }, Outcome::Declared, None),
        }
    }
    Some(())
}

/// The message that a probe has found.
unsafe fn found(call: &mut Call, operation: Operation) -> Option<Record> {
    // SAFETY: probes begin with source, tag and communicator, and end with the status.
    let arrival = unsafe {
        let comm = call.communicator(2)?;
        arrival(call, &addressed(call, operation, comm, 0)?, Some(comm), last_status(call)?)
    };
    Some(Record { operation, received: 0, ..arrival })
}

pub unsafe fn probe(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe { found(call, Operation::Probe) }.map(|record| call.emit(&record))
}

/// The message is taken out of the queue here, so this is where its receive is posted.
pub unsafe fn matched(call: &mut Call) -> Option<()> {
    // SAFETY: the shape; the message comes before the status.
    let (mut record, message) = unsafe { (found(call, Operation::Post)?, call.handle_behind(call.last() - 1)) };
    call.start(&mut record, Outcome::Message);
    let pending = || Pending::new(record, Outcome::Message, call.end);
    call.library.requests.by_message.post(call.is_threaded(), message, pending);
    Some(())
}

pub unsafe extern "C-unwind" fn try_probe(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the shape.
    unsafe { poll_for_message(binding, args, |call| probe(call)) }
}

pub unsafe extern "C-unwind" fn try_match(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the shape.
    unsafe { poll_for_message(binding, args, |call| matched(call)) }
}

#[inline(always)]
unsafe fn poll_for_message(binding: &Binding, args: Args, decode: impl FnOnce(&mut Call) -> Option<()>) -> usize {
    let mut room = StatusRoom::default();
    // SAFETY: the flag is the fourth argument and the status the last; the room outlives the call.
    unsafe {
        room.stand_in(binding, args);
        binding.trace_poll(args, true, || args.pointer::<i32>(3).read() == 0, |call| _ = decode(call))
    }
}

pub unsafe extern "C-unwind" fn receive_matched(binding: &'static Binding, args: Args) -> usize {
    let mut room = StatusRoom::default();
    // SAFETY: the message is the fourth argument, and the last is the status or the request, as the mode says.
    unsafe {
        let message = handle_to_free(binding, args, 3);
        if binding.function.mode == Mode::Blocking {
            room.stand_in(binding, args);
        }
        binding.trace_receive(args, |call| _ = message.and_then(|message| take_matched(call, message)))
    }
}

unsafe fn take_matched(call: &mut Call, message: Handle) -> Option<()> {
    let (requests, threaded) = (&call.library.requests, call.is_threaded());
    let mut matched = None;
    requests.by_message.visit(threaded, message, call.begin, |pending| matched.replace(pending.record).is_some());
    let record = matched?;
    // SAFETY: the last argument is the status or the request, as the mode says.
    unsafe {
        if call.function.mode == Mode::Blocking {
            call.emit(&arrival(call, &record, None, last_status(call)?));
        } else {
            call.emit(&Record { operation: Operation::Sync, request: 0, ..record });
            let pending = || Pending::new(record, Outcome::Message, call.end);
            requests.by_request.post(threaded, call.handle_behind(4), pending);
        }
    }
    Some(())
}
