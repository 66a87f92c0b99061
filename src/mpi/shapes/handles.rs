//! Making and freeing communicators, windows and datatypes.

use std::sync::atomic::Ordering;

use super::{handle_to_free, traced};
use crate::event::{self, Operation, Record};
use crate::loader::detour::Args;
use crate::mpi::call::{Binding, Call};
use crate::mpi::communicator::Communicator;
use crate::mpi::communicators::{Origin, Slot, share};

/// Books a collective on the first argument, and tells which of that communicator's children it makes.
unsafe fn on_parent(call: &mut Call) -> Option<(&'static Communicator, u64)> {
    // SAFETY: the first argument is a communicator, and the call has succeeded.
    unsafe {
        let parent = call.communicator(0)?;
        call.book(Record::new(Operation::Barrier, parent.info.id));
        Some((parent, parent.children.fetch_add(1, Ordering::Relaxed)))
    }
}

pub unsafe fn duplicate(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe {
        let (parent, number) = on_parent(call)?;
        let handle = call.handle_behind(call.last());
        call.adopt(handle, parent.duplicate(handle), Origin::Duplicate(parent.info.id, number));
    }
    Some(())
}

pub unsafe fn new_child(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe {
        let (parent, number) = on_parent(call)?;
        call.meet(call.handle_behind(call.last()), Origin::Child(parent.info.id, number)).map(drop)
    }
}

pub unsafe fn new_communicator(call: &mut Call) -> Option<()> {
    // SAFETY: the shape's position is that of the new communicator.
    unsafe { made_by_members(call, call.function.position, 0) }
}

pub unsafe fn new_tagged_communicator(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    unsafe { made_by_members(call, 3, call.args.int(2)) }
}

/// The members' call is the first collective on the new communicator.
unsafe fn made_by_members(call: &mut Call, position: usize, tag: i32) -> Option<()> {
    // SAFETY: the call has put a communicator, or the null one, there.
    let comm = unsafe { call.meet(call.handle_behind(position), Origin::Members { tag }) }?;
    call.emit(&Record::new(Operation::Barrier, comm.info.id));
    Some(())
}

/// The handle is forgotten only afterwards: attribute destructors may still use it.
pub unsafe extern "C-unwind" fn free_communicator(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the shape.
    let handle = unsafe { handle_to_free(binding, args, 0) };
    let slot = || binding.library?.communicators.by_handle.get(handle?);
    let before = event::with_thread(|_| {
        let (slot, library) = (slot()?, binding.library?);
        let comm = slot.live()?;
        if slot.is_shared() {
            // A window or a wildcard receive will need its peers when nothing can be asked any more.
            comm.all_peers(library);
        }
        Some(comm)
    });
    // SAFETY: this is its handler.
    unsafe {
        traced(binding, args, &mut |call| {
            let comm = before.flatten().or_else(|| slot()?.live())?;
            slot()?.release(comm);
            comm.freed.store(true, Ordering::Release);
            call.emit(&Record::new(Operation::Sync, comm.info.id));
            Some(())
        })
    }
}

pub unsafe fn new_window(call: &mut Call) -> Option<()> {
    // SAFETY: the shape's position is that of the communicator, and the window comes last.
    let (comm, window) = unsafe { (call.communicator(call.function.position)?, call.handle_behind(call.last())) };
    call.library.communicators.by_window.slot(window).set(share(comm));
    call.emit(&Record::new(Operation::Barrier, comm.info.id));
    Some(())
}

pub unsafe extern "C-unwind" fn free_window(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the shape.
    unsafe {
        let window = binding.library.zip(handle_to_free(binding, args, 0));
        let slot = window.and_then(|(library, window)| library.communicators.by_window.get(window));
        let before = slot.and_then(Slot::live);
        traced(binding, args, &mut |call| {
            let comm = before?;
            slot?.release(comm);
            call.emit(&Record::new(Operation::Sync, comm.info.id));
            Some(())
        })
    }
}

pub unsafe fn new_type(call: &mut Call) -> Option<()> {
    // SAFETY: the shape's position is that of the type.
    unsafe { call.library.learn_type(call.handle_behind(call.function.position)) };
    Some(())
}

pub unsafe extern "C-unwind" fn free_type(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the shape.
    unsafe {
        let datatype = handle_to_free(binding, args, 0);
        traced(binding, args, &mut |call| datatype.map(|datatype| call.library.forget_type(datatype)))
    }
}

pub unsafe extern "C-unwind" fn new_error_handler(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the shape.
    unsafe {
        crate::mpi::error_handlers::watch(args);
        super::plain(binding, args)
    }
}
