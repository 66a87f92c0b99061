//! The entry points that GCC's code calls. libgomp has no interface for tools.

use std::ffi::c_int;
use std::sync::LazyLock;

use super::{BARRIER_NAME, CURRENT, Region, enter, leave, note_task};
use crate::loader::detour::{self, Args, Install};
use crate::loader::{self};

/// Those of `GOMP_parallel_loop_dynamic`. All start with the body, its data and the number of threads.
const MOST_ARGUMENTS: usize = 8;

static WORK: LazyLock<Option<usize>> = LazyLock::new(|| detour::around(work, ()));

struct Entry {
    target: usize,
    max_threads: extern "C" fn() -> c_int,
    /// The runtime reads the first word of the body's data.
    reads_data: bool,
}

/// What the runtime hands to each thread, in place of the body's data.
#[repr(C)]
struct Team {
    first_word_of_data: usize,
    body: usize,
    data: usize,
    region: &'static Region,
}

pub fn choose(name: &[u8]) -> Option<Install> {
    Some(match name.strip_prefix(b"GOMP_")? {
        b"parallel" | b"parallel_sections" => |to| install(to, false),
        b"parallel_reductions" => |to| install(to, true),
        // The forms of GCC 4.8 and before return at once, and leave the body to the caller.
        name if name.starts_with(b"parallel_loop_") && !name.ends_with(b"_start") => |to| install(to, false),
        b"barrier"
        | b"barrier_cancel"
        | b"loop_end"
        | b"loop_end_cancel"
        | b"sections_end"
        | b"sections_end_cancel"
        | b"single_copy_start"
        | b"single_copy_end" => |to| detour::around(barrier, to),
        b"task" | b"taskloop" | b"taskloop_ull" => |to| detour::before(task, to),
        _ => return None,
    })
}

fn install(target: usize, reads_data: bool) -> Option<usize> {
    let address = loader::inspect(|loaded| loaded.containing(target)?.lookup(b"omp_get_max_threads"))?;
    // SAFETY: that is the function's type.
    let max_threads = unsafe { std::mem::transmute::<usize, extern "C" fn() -> c_int>(address) };
    WORK.and_then(|_| detour::around(parallel, Entry { target, max_threads, reads_data }))
}

unsafe extern "C-unwind" fn parallel(entry: &'static Entry, args: Args) -> usize {
    let (body, data, threads) = (args.word(0), args.word(1), args.int(2));
    let is_team = if threads == 0 { (entry.max_threads)() > 1 } else { threads > 1 };
    let Some((region, work)) = is_team.then(|| Region::starting(body)).flatten().zip(*WORK) else {
        // SAFETY: the call was meant for it.
        return unsafe { args.forward(entry.target, MOST_ARGUMENTS) };
    };
    // SAFETY: it is read only where the runtime would read it.
    let first_word_of_data = if entry.reads_data { unsafe { *(data as *const usize) } } else { 0 };
    let team = Team { first_word_of_data, body, data, region };
    enter(region.parallel, args.caller());
    CURRENT.set(Some(region));
    // SAFETY: `work` runs the body on its data, and every thread is done with `team` when the call returns.
    let result = unsafe {
        args.replace(0, work);
        args.replace(1, &raw const team as usize);
        args.forward(entry.target, MOST_ARGUMENTS)
    };
    CURRENT.set(None);
    leave(args.caller());
    result
}

unsafe extern "C-unwind" fn work(_: &'static (), args: Args) {
    // SAFETY: the runtime passes what `parallel` gave it.
    let team = unsafe { &*args.pointer::<Team>(0) };
    let outer = CURRENT.replace(Some(team.region));
    enter(team.region.work, args.caller());
    // SAFETY: that is the type of a body.
    unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn(usize)>(team.body)(team.data) };
    leave(args.caller());
    CURRENT.set(outer);
}

unsafe extern "C-unwind" fn barrier(target: &'static usize, args: Args) -> usize {
    let is_in_region = CURRENT.get().inspect(|_| enter(*BARRIER_NAME, args.caller())).is_some();
    // SAFETY: the call was meant for it.
    let result = unsafe { args.forward(*target, 1) };
    if is_in_region {
        leave(args.caller());
    }
    result
}

extern "C" fn task(target: &'static usize, _: Args) -> usize {
    note_task();
    *target
}
