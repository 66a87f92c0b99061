//! Calls from Fortran.
//!
//! An entry notes where the call came from, and hands it untouched to the MPI's own binding. We meet it again as
//! the C call beneath, with handles, strings and sentinels translated, so the arguments are decoded in one place.

use std::cell::Cell;

use super::api::Function;
use crate::event::{self, Caller, Range, Start, Ticks};
use crate::loader::detour::{self, Args};
use crate::{arch, process};

/// A Fortran call whose C call has not come yet.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entry {
    function: Option<&'static Function>,
    pub caller: Caller,
    pub begin: Ticks,
}

#[inline(always)]
fn waiting<'a>() -> &'a Cell<Entry> {
    // SAFETY: words 1 to 3 of the thread's block are this module's, and zeros are an `Entry`.
    unsafe { &*arch::thread_words().cast::<usize>().add(1).cast() }
}

/// The Fortran call that a C call of `function` is part of. The binding's calls of other functions are not.
#[inline(always)]
pub fn take_entry(function: &'static Function) -> Option<Entry> {
    let waiting = waiting();
    let entry = Some(waiting.get()).filter(|entry| entry.function.is_some_and(|own| std::ptr::eq(own, function)))?;
    waiting.set(Entry { function: None, ..entry });
    Some(entry)
}

pub fn is_waiting() -> bool {
    waiting().get().function.is_some()
}

struct Target {
    function: &'static Function,
    address: usize,
}

pub fn entry(function: &'static Function, address: usize) -> Option<usize> {
    let target = Target { function, address };
    match function.shape {
        "seconds" => detour::around(handle::<f64>, target),
        // MPICH 5 takes this one round the C function.
        "new_error_handler" => detour::around(new_error_handler, target),
        _ => detour::around(handle::<usize>, target),
    }
}

unsafe extern "C-unwind" fn handle<R>(&Target { function, address }: &'static Target, args: Args) -> R {
    waiting().set(Entry { function: Some(function), caller: args.caller(), begin: event::now() });
    // SAFETY: Fortran passes addresses: those of the C arguments, `ierror`, and at most two lengths of strings.
    let result = unsafe { args.forward(address, function.arity + 3) };
    if let Some(entry) = take_entry(function) {
        without_c_call(function, entry);
    }
    result
}

unsafe extern "C-unwind" fn new_error_handler(target: &'static Target, args: Args) -> usize {
    // SAFETY: the function has this shape.
    unsafe {
        super::error_handlers::watch(args);
        handle(target, args)
    }
}

/// The binding has answered by itself, as some do for an empty `MPI_Waitall`.
#[cold]
fn without_c_call(function: &Function, entry: Entry) {
    if function.selected && !process::is_paused() {
        event::with_thread(|thread| {
            thread.enter(Range::of_call(function.name, entry.caller, entry.begin), Start::Late);
            thread.end_call(entry.caller);
        });
    }
}
