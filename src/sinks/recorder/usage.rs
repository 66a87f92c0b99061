//! What the kernel knows of this process: its clocks, its processors, and what it has used.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use mpinvtx_format::{Moment, Ranks, Snapshot};

use crate::event::{Ticks, now};

/// The files stay open: opening them beside the program could take a descriptor that it counts on.
pub struct Usage {
    status: Option<File>,
    main: Mutex<MainThread>,
    /// The length of the pauses that are over, and the start of the present one or 0.
    paused: AtomicU64,
    paused_since: AtomicU64,
}

struct MainThread {
    schedule: Option<File>,
    clock: libc::clockid_t,
}

impl MainThread {
    fn this() -> Self {
        let mut clock = libc::CLOCK_PROCESS_CPUTIME_ID;
        // SAFETY: the thread is our own, and the pointer is valid.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        Self { schedule: open("/proc/thread-self/schedstat"), clock }
    }
}

impl Usage {
    pub fn new() -> Self {
        let status = open("/proc/self/status");
        Self { status, main: Mutex::new(MainThread::this()), paused: 0.into(), paused_since: 0.into() }
    }

    /// Makes the calling thread the main one.
    pub fn follow_this_thread(&self) {
        let old = std::mem::replace(&mut *self.main.lock().unwrap_or_else(PoisonError::into_inner), MainThread::this());
        // The program may have closed that descriptor, and used its number again.
        std::mem::forget(old);
    }

    pub fn pause_changed(&self, paused: bool, time: Ticks) {
        let since = self.paused_since.swap(if paused { time } else { 0 }, Relaxed);
        self.paused.fetch_add(if since == 0 { 0 } else { time.saturating_sub(since) }, Relaxed);
    }

    fn status_field(&self, name: &str) -> Option<String> {
        let status = read_again(self.status.as_ref()?)?;
        Some(status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.into())
    }

    /// After `pthread_exit` in `main`, the process lasts for as long as it has a thread.
    pub fn has_main_ended(&self) -> bool {
        self.status_field("State:").is_some_and(|state| state == "Z")
    }

    pub fn snapshot(&self, moment: Moment) -> Snapshot {
        // `getrusage` would give the launcher's peak, where that was higher.
        let peak_kib = self.status_field("VmHWM:").and_then(|kib| kib.parse::<u64>().ok());
        let main = self.main.lock().unwrap_or_else(PoisonError::into_inner);
        let schedule = main.schedule.as_ref().and_then(read_again).unwrap_or_default();
        let (cpu_ns, main_cpu_ns) = (nanoseconds(libc::CLOCK_PROCESS_CPUTIME_ID), nanoseconds(main.clock));
        // The thread may lose its processor between two readings, so keep the closest of a few.
        let read = |_| (now(), nanoseconds(libc::CLOCK_MONOTONIC), nanoseconds(libc::CLOCK_REALTIME), now());
        let closest = (0..3).map(read).min_by_key(|&(before, .., after)| after.wrapping_sub(before));
        let (before, monotonic_ns, wall_ns, after) = closest.unwrap_or_default();
        let (ticks, since) = (before.midpoint(after), self.paused_since.load(Relaxed));
        Snapshot {
            moment,
            ticks,
            monotonic_ns,
            wall_ns,
            cpu_ns,
            main_cpu_ns,
            main_delay_ns: schedule.split_whitespace().nth(1).and_then(|delay| delay.parse().ok()),
            peak_memory: peak_kib.unwrap_or(0) << 10,
            paused_ticks: self.paused.load(Relaxed) + if since == 0 { 0 } else { ticks.saturating_sub(since) },
        }
    }
}

/// A clone never has the number of a standard stream.
fn open(path: &str) -> Option<File> {
    File::open(path).ok()?.try_clone().ok()
}

fn read_again(file: &File) -> Option<String> {
    let mut bytes = vec![0; 8192];
    let length = file.read_at(&mut bytes, 0).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into())
}

fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid. The clock of a thread that has ended leaves the zeros.
    unsafe { libc::clock_gettime(clock, &mut time) };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

pub fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()
}

/// The same for the processes of one boot of one host.
pub fn clock_id() -> u64 {
    let mut hasher = DefaultHasher::new();
    (host_name(), std::fs::read("/proc/sys/kernel/random/boot_id").ok()).hash(&mut hasher);
    hasher.finish()
}

pub fn host_cpus() -> u32 {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.try_into().unwrap_or(0)
}

/// The processors that this thread may run on.
pub fn affinity() -> Ranks {
    let mut mask = [0u64; 128];
    // SAFETY: the size is that of the mask, which is laid out as a `cpu_set_t` is.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    (0..mask.len() * 64).filter(|cpu| mask[cpu / 64] >> (cpu % 64) & 1 == 1).map(|cpu| cpu as i32).collect()
}
