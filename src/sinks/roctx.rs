//! AMD's ROCTX, for rocprofv3. The tool takes its own times, so every event goes to it at once.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use super::Sink;
use super::range_ids::RangeIds;
use crate::event::{Fold, Name, Range, Start, Ticks};
use crate::{process, say};

const LIBRARIES: [&CStr; 3] =
    [c"librocprofiler-sdk-roctx.so.1", c"librocprofiler-sdk-roctx.so.0", c"librocprofiler-sdk-roctx.so"];
const ALL_THREADS: usize = 0;

static STARTED: RangeIds = RangeIds::new();

/// `rocprofv3 --marker-trace` sets this, as do `--runtime-trace` and `--sys-trace`.
pub fn is_attached() -> bool {
    let is_off = |value: &str| ["", "0", "false", "off", "no"].iter().any(|off| value.eq_ignore_ascii_case(off));
    std::env::var("ROCPROF_MARKER_API_TRACE").is_ok_and(|value| !is_off(&value))
}

/// Each function that we use takes at most one word, and gives at most one.
#[derive(Clone, Copy)]
struct Function(Option<extern "C" fn(usize) -> usize>);

impl Function {
    fn call(self, word: usize) -> usize {
        let _shield = process::shield();
        self.0.map_or(0, |function| function(word))
    }

    #[cold]
    #[inline(never)]
    fn call_with(self, text: &CStr) -> usize {
        self.call(text.as_ptr() as usize)
    }
}

pub struct Roctx {
    push: Function,
    pop: Function,
    mark: Function,
    start: Function,
    stop: Function,
    name_thread: Function,
    pause: Function,
    resume: Function,
}

impl Roctx {
    /// Opens the library at the first event, so that a launcher or shell is never touched.
    pub fn get() -> Option<&'static Self> {
        static OPENED: OnceLock<Option<Roctx>> = OnceLock::new();
        if OPENED.get().is_none() {
            // Outside the `OnceLock`: another thread may hold the loader's lock, and have an event.
            drop(OPENED.set(is_attached().then(Self::open).flatten()));
        }
        OPENED.get()?.as_ref()
    }

    fn open() -> Option<Self> {
        // SAFETY: the names are C strings, and the user has asked for this tool.
        let mut opened = LIBRARIES.iter().map(|name| unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) });
        let roctx = opened.find(|library| !library.is_null()).map(|library| {
            let find = |name: &CStr| {
                // SAFETY: each symbol is null or a function of the kind that `Function` describes.
                Function(unsafe {
                    std::mem::transmute::<*mut libc::c_void, Option<extern "C" fn(usize) -> usize>>(libc::dlsym(
                        library,
                        name.as_ptr(),
                    ))
                })
            };
            Self {
                push: find(c"roctxRangePushA"),
                pop: find(c"roctxRangePop"),
                mark: find(c"roctxMarkA"),
                start: find(c"roctxRangeStartA"),
                stop: find(c"roctxRangeStop"),
                name_thread: find(c"roctxNameOsThread"),
                pause: find(c"roctxProfilerPause"),
                resume: find(c"roctxProfilerResume"),
            }
        });
        // SAFETY: it takes no arguments. The program must not find our failures in its own `dlerror`.
        unsafe { libc::dlerror() };
        if roctx.is_none() {
            static MISSING: say::Once = say::Once::new();
            MISSING.say(|| {
                "librocprofiler-sdk-roctx.so was not found, so rocprofv3 gets no ranges: add ROCm's lib to LD_LIBRARY_PATH"
                    .to_owned()
            });
        }
        roctx
    }
}

impl Sink for &'static Roctx {
    #[inline(always)]
    fn enter(&mut self, range: &Range, _: Start) {
        self.push.call_with(range.name.text);
    }

    #[cold]
    #[inline(never)]
    fn leave(&mut self, _: &Range, _: Ticks) {
        self.pop.call(0);
    }

    fn folds_ended(&mut self, folds: &[Fold], _: Ticks) {
        for fold in folds {
            let text = format!("{}: {} failed polls", fold.name.text.to_string_lossy(), fold.calls);
            self.mark.call_with(&CString::new(text).unwrap_or_default());
        }
    }

    fn mark(&mut self, name: &'static Name, _: Option<i64>, _: Ticks) {
        self.mark.call_with(name.text);
    }

    fn started(&mut self, id: u64, range: &Range) {
        STARTED.insert(id, self.start.call_with(range.name.text));
    }

    fn ended(&mut self, id: u64, _: &Range, _: Ticks) {
        if let Some(theirs) = STARTED.remove(id) {
            self.stop.call(theirs);
        }
    }

    fn thread_named(&mut self, name: &CStr) {
        self.name_thread.call_with(name);
    }

    fn pause_changed(&mut self, paused: bool, _: Ticks) {
        if paused { self.pause } else { self.resume }.call(ALL_THREADS);
    }
}
