//! Starting and ending MPI, and `MPI_Pcontrol`.

use std::sync::{Once, PoisonError};

use super::{handle_to_free, traced};
use crate::event::{self, Caller, Flush};
use crate::loader::detour::Args;
use crate::mpi::abi::SUCCESS;
use crate::mpi::call::Binding;
use crate::mpi::library::Library;
use crate::mpi::{fortran, silence};
use crate::sources::extras;
use crate::{process, say, sinks};

pub unsafe extern "C-unwind" fn init(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: this is its handler.
    unsafe { start(binding, args, || {}) }
}

pub unsafe extern "C-unwind" fn session_init(binding: &'static Binding, args: Args) -> usize {
    let remember = || {
        if let Some(library) = binding.library {
            // SAFETY: the call has succeeded, and has put the session there.
            let session = unsafe { library.abi.handle_at(args.pointer(2), 0) };
            library.sessions.lock().unwrap_or_else(PoisonError::into_inner).push(session);
        }
    };
    // SAFETY: this is its handler.
    unsafe { start(binding, args, remember) }
}

/// The rank is learnt even with events off, as it decides whether they are on, and who speaks for the job.
unsafe fn start(binding: &Binding, args: Args, on_success: impl FnOnce()) -> usize {
    note_if_visible(binding);
    if process::has_sink() && !process::is_original() {
        static FORKED: say::Once = say::Once::new();
        FORKED.say(|| "no MPI call is traced: MPI starts in a forked child, with no exec".to_owned());
    }
    let entered = binding.enter(args, || false);
    // SAFETY: the caller is the handler.
    let result: usize = unsafe { binding.forward(entered, args) };
    binding.leave(entered, args, |_| {});
    if result as i32 == SUCCESS {
        process::contained(|| {
            on_success();
            match binding.library {
                Some(library) => library.started(),
                None => warn_of_unknown_mpi(),
            }
            silence::identify_by_launcher();
            extras::begin();
        });
    }
    result
}

fn note_if_visible(binding: &Binding) {
    if !binding.beneath || fortran::is_waiting() {
        silence::note_call();
    }
}

fn warn_of_unknown_mpi() {
    static WARNED: Once = Once::new();
    let warning = "this MPI is unknown: not Open MPI, an MPICH or the standard ABI; its calls get names and times only";
    if process::has_sink() {
        WARNED.call_once(|| say::for_job(warning.to_owned()));
    }
}

pub unsafe extern "C-unwind" fn finalize(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: this is its handler.
    unsafe { end(binding, args, false) }
}

unsafe fn end(binding: &Binding, args: Args, world_goes_on: bool) -> usize {
    note_if_visible(binding);
    let has_sessions = binding.library.is_some_and(|library| library.sessions.lock().is_ok_and(|it| !it.is_empty()));
    if !world_goes_on && !has_sessions && !event::is_interrupted() {
        process::contained(sinks::finalizing);
        process::contained(extras::end);
    }
    // A rank may hang or be killed in there.
    event::with_thread(|thread| thread.flush(Flush::Now));
    // SAFETY: this is its handler.
    let result = unsafe { traced(binding, args, &mut |_| None) };
    event::with_thread(|thread| thread.flush(Flush::Now));
    result
}

pub unsafe extern "C-unwind" fn session_finalize(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the first argument points to the session.
    if let Some((library, session)) = binding.library.zip(unsafe { handle_to_free(binding, args, 0) }) {
        process::contained(|| {
            library.sessions.lock().map(|mut sessions| sessions.retain(|&other| other != session)).is_ok()
        });
    }
    // SAFETY: the rest is the same.
    unsafe { end(binding, args, binding.library.is_some_and(Library::has_world)) }
}

/// It does not return, and a range that is open would be lost. So every range ends first.
pub unsafe extern "C-unwind" fn abort(binding: &'static Binding, args: Args) -> usize {
    let mut entered = binding.enter(args, || false);
    entered.caller = Caller::NONE;
    event::with_thread(event::Thread::close_all);
    if !process::signals::may_be_in_handler() {
        process::contained(|| event::flush_all(Flush::Now));
    }
    // SAFETY: this is its handler.
    unsafe { binding.forward(entered, args) }
}

/// The standard's levels. Others mean something else to each tool.
pub extern "C" fn pcontrol(binding: &'static Binding, args: Args) -> usize {
    match args.int(0) {
        0 => process::set_paused(true),
        1 => process::set_paused(false),
        2 => _ = event::with_thread(|thread| thread.flush(Flush::Now)),
        _ => {}
    }
    fortran::take_entry(binding.function).map_or(binding.target, |_| binding.fortran_target)
}
