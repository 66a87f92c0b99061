//! The life of the sources that `MPINVTX_SOURCES` turns on. They act only in a process that has an MPI.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use mpinvtx_format::NoteKind;
use mpinvtx_settings::sources::{Source, Sources};

use super::{counters, files, openmp, sampling, watch};
use crate::event::{self, Flush};
use crate::loader::{Choose, Hooks, Loaded};
use crate::sinks::recorder;
use crate::{process, say};

static SETTINGS: OnceLock<Sources> = OnceLock::new();
/// It cannot see our locks, so it would report races between our threads, and change the exit status.
static HAS_RACE_DETECTOR: AtomicBool = AtomicBool::new(false);

pub(crate) fn read_settings() {
    let mut problems = Vec::new();
    SETTINGS.get_or_init(|| Sources::from_environment(&mut problems));
    problems.into_iter().for_each(|problem| say::for_job(format!("{problem}; it is ignored")));
}

pub(super) fn is_on(source: Source) -> bool {
    SETTINGS.get().is_some_and(|settings| settings.has(source))
}

pub(crate) fn has_race_detector() -> bool {
    HAS_RACE_DETECTOR.load(Ordering::Relaxed)
}

/// Only the recorder takes samples.
pub(super) fn is_sampling() -> bool {
    is_on(Source::Sampling) && recorder::is_on()
}

pub(crate) fn bind(loaded: &Loaded) {
    static HOOKS: Hooks = Hooks::new();
    // GCC's static one exports only the functions that it stands in for.
    let is_static = loaded.program().defines(b"pthread_once");
    HAS_RACE_DETECTOR.store(is_static || loaded.definers(b"__tsan_init").next().is_some(), Ordering::Relaxed);
    let mut choosers: Vec<Choose> = Vec::new();
    if is_sampling() {
        sampling::prepare(loaded);
        choosers.push(sampling::choose);
    }
    if is_on(Source::Files) {
        files::prepare(loaded);
        choosers.push(files::choose);
    }
    choosers.extend(is_on(Source::OpenMp).then_some(openmp::choose as Choose));
    if !choosers.is_empty() {
        // SAFETY: each handler is written for the functions that it is chosen for.
        unsafe { HOOKS.bind(loaded, |object, name| choosers.iter().find_map(|choose| choose(object, name))) };
    }
}

/// MPI has started, or one more session of it.
pub(crate) fn begin() {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    let Some(settings) = SETTINGS.get().filter(|_| process::is_on()) else { return };
    if HAS_BEGUN.swap(true, Ordering::Relaxed) {
        return;
    }
    event::untraced(|| counters::libraries::begin(settings));
    openmp::set_in_mpi_window(true);
    if is_sampling() || is_on(Source::Files) && recorder::is_on() || counters::are_wanted(settings) {
        match has_race_detector() {
            true => note_missing("samples and counters (the program runs under ThreadSanitizer)"),
            false => watch::start(settings),
        }
    }
}

/// MPI is about to end.
pub(crate) fn end() {
    counters::libraries::end();
    event::untraced(stop);
}

fn stop() {
    openmp::set_in_mpi_window(false);
    sampling::end();
    watch::stop();
}

pub(crate) fn pause_changed(paused: bool) {
    sampling::pause_changed(paused);
}

pub(crate) fn flush(reason: Flush) {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    if reason == Flush::Last {
        stop();
        IS_EXITING.store(true, Ordering::Relaxed);
    } else if IS_EXITING.load(Ordering::Relaxed) {
        // The recorder flushes once more, after the last destructor.
        files::count_buffers_left_at_exit();
    }
    book();
}

/// Hands the recorder what has been summed since the last time.
pub(super) fn book() {
    if let Some(recorder) = recorder::running() {
        sampling::book(recorder);
        files::book(recorder);
    }
}

/// Says that a source gives no figures here, and why.
pub(crate) fn note_missing(text: &str) {
    if recorder::is_on() {
        recorder::note(NoteKind::MissingSource, text);
    } else {
        say::for_job(format!("not measured: {text}"));
    }
}
