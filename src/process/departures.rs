//! The ways out of a process that run no destructor.

use super::{contained, is_original, signals};
use crate::event::{self, Flush};
use crate::loader::detour::{self, Args, Install};
use crate::loader::{Hooks, Loaded};

const NAMES: [&[u8]; 11] = [
    b"_exit",
    b"_Exit",
    b"quick_exit",
    b"execl",
    b"execle",
    b"execlp",
    b"execv",
    b"execve",
    b"execvp",
    b"execvpe",
    b"fexecve",
];

pub fn bind(loaded: &Loaded) {
    static HOOKS: Hooks = Hooks::new();
    let install: Install = |target| detour::before(flush_first, target);
    // SAFETY: the detour goes on to the slot's own target.
    unsafe { HOOKS.bind(loaded, |_, name| NAMES.contains(&name).then_some(install)) };
}

extern "C" fn flush_first(target: &'static usize, _: Args) -> usize {
    if is_original() && !signals::may_be_in_handler() {
        contained(|| event::flush_all(Flush::Now));
    }
    *target
}
