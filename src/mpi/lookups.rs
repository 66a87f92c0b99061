//! MPI functions that a program finds with `dlsym`, as Julia and Python's ctypes do.

use std::ffi::{CStr, c_char, c_void};

use super::bind;
use crate::loader::detour::{self, Args, ByTarget};
use crate::{loader, process};

/// The detour for a slot that leads to this `dlsym`.
pub fn detour(dlsym: usize) -> Option<usize> {
    static DETOURS: ByTarget = ByTarget::new();
    DETOURS.to(dlsym, |dlsym| detour::before(before_dlsym, dlsym))
}

/// The answer of `dlsym` depends on who calls it, so any other lookup reaches it as if we were not there.
unsafe extern "C" fn before_dlsym(&dlsym: &'static usize, args: Args) -> usize {
    // Also finds a library that has no `_init` to announce it.
    process::look_at_new_objects();
    let (handle, name) = (args.pointer::<c_void>(0), args.pointer::<c_char>(1));
    if name.is_null() || handle == libc::RTLD_NEXT {
        return dlsym;
    }
    // SAFETY: `dlsym` takes a C string, and the call is in progress.
    let (text, [_, caller]) = unsafe { (CStr::from_ptr(name).to_bytes(), args.caller().frame_record()) };
    let find = || {
        type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;
        // SAFETY: it is `dlsym`, with the program's own arguments.
        let address =
            bind::is_function(text).then(|| unsafe { std::mem::transmute::<usize, Dlsym>(dlsym)(handle, name) });
        let address = address.filter(|&address| address != 0)?;
        loader::inspect(|loaded| bind::detour_for_lookup(loaded, caller, text, address))
    };
    let Some(Some(detour)) = process::contained(find) else { return dlsym };
    // SAFETY: `dlsym` has a first argument.
    unsafe { args.replace(0, detour) };
    first_argument as *const () as usize
}

extern "C" fn first_argument(word: usize) -> usize {
    word
}
