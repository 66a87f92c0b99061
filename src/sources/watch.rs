//! Two threads that work now and then, from init to finalize: one reads, and the other records what was read.
//!
//! The reader has a table of file descriptors of its own. So the program cannot close or inherit what it opens,
//! and gets the numbers that it would get without us. For the same reason the reader must never call a sink.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use mpinvtx_format::Table;
use mpinvtx_settings::sources::Sources;

use super::counters::{System, Value, libraries};
use super::extras;
use super::sampling::Sampler;
use crate::event::{self, Ticks};
use crate::process;
use crate::sinks::{Sink, Sinks, recorder};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long finalize waits for the last readings.
const PATIENCE: Duration = Duration::from_secs(1);

static READER: OnceLock<Thread> = OnceLock::new();
static STOPPING: AtomicBool = AtomicBool::new(false);
/// Its sender goes when the last round has been recorded.
static FINISHED: Mutex<Option<Receiver<()>>> = Mutex::new(None);

/// What the reader has found at one time.
#[derive(Default)]
pub struct Round {
    pub time: Ticks,
    pub values: Vec<Value>,
    /// Cycles and instructions since the round before.
    pub processor: Option<[u64; 2]>,
    /// Sources that give no figures, each with the reason.
    pub missing: Vec<String>,
}

pub fn start(settings: &'static Sources) {
    let (finished, receiver) = mpsc::channel();
    *FINISHED.lock().unwrap_or_else(PoisonError::into_inner) = Some(receiver);
    // It reads the environment, which the program may be changing while our threads run.
    let job = mpinvtx_settings::job_key().unwrap_or(std::process::id().into());
    let work = move || {
        let (sender, rounds) = mpsc::channel();
        let recording_thread = process::thread_id();
        let read = move || process::contained(|| read(settings, job, recording_thread, sender));
        let reader = process::thread_builder("mpinvtx-read").spawn(read).inspect_err(note_failure);
        record(rounds);
        drop(finished);
        // The last thread of a process runs its exit handlers, and they need the program's descriptors.
        drop(reader.map(|reader| reader.join()));
    };
    drop(process::spawn("mpinvtx-record", work).inspect_err(note_failure));
}

fn note_failure(error: &io::Error) {
    extras::note_missing(&format!("samples and counters (no thread could be started: {error})"));
}

/// Has the reader look for new threads. It is safe in a signal handler.
pub fn wake() {
    READER.get().inspect(|reader| reader.unpark());
}

pub fn stop() {
    let Some(finished) = FINISHED.lock().unwrap_or_else(PoisonError::into_inner).take() else { return };
    STOPPING.store(true, Ordering::SeqCst);
    wake();
    let _ = finished.recv_timeout(PATIENCE);
}

fn record(rounds: Receiver<Round>) {
    let mut lane = None;
    for round in rounds {
        round.missing.iter().for_each(|text| extras::note_missing(text));
        for (name, value) in round.values {
            lane.get_or_insert_with(open_lane).counter(name, value, round.time);
        }
        libraries::make_due();
        if let Some((counts, recorder)) = round.processor.zip(recorder::running()) {
            recorder.writer.tally(Table::Processor, None, 0, &counts);
        }
        extras::book();
    }
}

/// This thread gives no other events, so it needs no more than the sinks.
fn open_lane() -> Sinks {
    let mut lane = Sinks::new(u32::MAX, process::thread_id());
    let name = format!("rank {} counters", process::identity().map_or(0, |identity| identity.rank));
    lane.thread_named(&std::ffi::CString::new(name).unwrap_or_default());
    lane
}

fn read(settings: &Sources, job: u64, recording_thread: u32, rounds: Sender<Round>) {
    READER.get_or_init(thread::current);
    let (started, mut round) = (Instant::now(), Round::default());
    if let Err(error) = leave_shared_descriptors() {
        round.missing.push(format!("samples and counters (no table of descriptors of their own: {error})"));
        return drop(rounds.send(round));
    }
    let ours = [recording_thread, process::thread_id()];
    let mut sampler = extras::is_sampling().then(|| Sampler::start(settings.sample_rate, ours, &mut round)).flatten();
    let mut counters = System::new(settings, job, &mut round.missing);
    loop {
        let is_last = STOPPING.load(Ordering::SeqCst) || has_main_ended();
        round.time = event::now();
        counters.read(&mut round);
        round.processor = sampler.as_mut().and_then(Sampler::processor_counts);
        if rounds.send(std::mem::take(&mut round)).is_err() || is_last {
            // Closing the kernel's events can take a while, for which nobody need wait.
            return drop(rounds);
        }
        let due = Instant::now() + (started.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        while let Some(pause) = due.checked_duration_since(Instant::now()).filter(|_| !STOPPING.load(Ordering::SeqCst))
        {
            thread::park_timeout(pause);
            sampler.iter_mut().for_each(Sampler::follow_threads);
        }
    }
}

/// After `pthread_exit` in `main`, the process lasts for as long as it has a thread.
fn has_main_ended() -> bool {
    let status = std::fs::read("/proc/self/stat").unwrap_or_default();
    status.rsplit(|&byte| byte == b')').next().is_some_and(|rest| rest.is_empty() || rest.starts_with(b" Z"))
}

/// Gives this thread an empty table of descriptors.
fn leave_shared_descriptors() -> io::Result<()> {
    // SAFETY: both calls copy the table first, and nothing on this thread uses a descriptor yet.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0 {
            return Ok(());
        }
        // Before Linux 5.9.
        if libc::unshare(libc::CLONE_FILES) != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    for descriptor in numbers_in("/proc/thread-self/fd")? {
        // SAFETY: it is a copy, in this thread's own table.
        unsafe { libc::close(descriptor as i32) };
    }
    Ok(())
}

/// The entries of a folder of /proc.
pub fn numbers_in(folder: &str) -> io::Result<Vec<u32>> {
    Ok(std::fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}
