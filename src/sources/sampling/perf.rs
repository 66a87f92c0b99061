//! The kernel's performance events, for one thread and in user mode, as any user may ask for them.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

/// Type and configuration.
pub type Event = (u32, u64);
pub const CYCLES: Event = (0, 0);
pub const INSTRUCTIONS: Event = (0, 1);
const CPU_CLOCK: Event = (1, 0);

const SAMPLE_IP: u64 = 1;
const READ_TIMES_ENABLED_AND_RUNNING: u64 = 0b11;
const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 0b11 << 5;
const FLAG_CLOSE_ON_EXEC: u64 = 8;
const RECORD_SAMPLE: u32 = 9;
/// Offsets in the first page of a mapping.
const HEAD: usize = 1024;
const TAIL: usize = 1032;
/// A header and an address.
const SAMPLE_BYTES: usize = 16;

/// The first version of `perf_event_attr`, which every kernel takes.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    unused: [u64; 2],
}

fn open((kind, config): Event, thread: u32, rest: Attributes) -> io::Result<File> {
    let size = size_of::<Attributes>() as u32;
    let attributes = Attributes { kind, config, size, flags: EXCLUDE_KERNEL_AND_HYPERVISOR, ..rest };
    // SAFETY: the attributes are as long as they say.
    match unsafe { libc::syscall(libc::SYS_perf_event_open, &raw const attributes, thread, -1, -1, FLAG_CLOSE_ON_EXEC) }
    {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor as i32) }),
    }
}

pub struct Count(File);

impl Count {
    pub fn open(event: Event, thread: u32) -> io::Result<Self> {
        open(event, thread, Attributes { read_format: READ_TIMES_ENABLED_AND_RUNNING, ..Attributes::default() })
            .map(Self)
    }

    /// Scaled up where the event had to share its counter. It can still be read after the thread has ended.
    pub fn read(&self) -> Option<u64> {
        let mut words = [[0; 8]; 3];
        (&self.0).read_exact(words.as_flattened_mut()).ok()?;
        let [count, enabled, running] = words.map(|word| u128::from(u64::from_ne_bytes(word)));
        (count * enabled).checked_div(running)?.try_into().ok()
    }
}

/// The buffer into which the kernel puts a thread's samples. The mapping alone keeps the event alive, and a forked
/// child does not get it.
pub struct Ring {
    start: usize,
    page: usize,
    bytes: usize,
}

impl Ring {
    pub fn open(thread: u32, period_ns: u64, samples: usize) -> io::Result<Self> {
        let sampling = Attributes { period: period_ns, sample_type: SAMPLE_IP, ..Attributes::default() };
        let event = open(CPU_CLOCK, thread, sampling)?;
        // SAFETY: no precondition.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (bytes, access) =
            ((samples * SAMPLE_BYTES).next_power_of_two().max(page), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: it makes a new mapping.
        match unsafe { libc::mmap(std::ptr::null_mut(), page + bytes, access, libc::MAP_SHARED, event.as_raw_fd(), 0) }
        {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start: start as usize, page, bytes }),
        }
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: every offset that is asked for is aligned, and inside the mapping.
        unsafe { AtomicU64::from_ptr((self.start + offset) as *mut u64) }
    }

    /// Takes the addresses that have been sampled since the last time.
    pub fn drain(&mut self, mut take: impl FnMut(usize)) {
        let (head, mut tail) = (self.word(HEAD).load(Ordering::Acquire), self.word(TAIL).load(Ordering::Relaxed));
        let data = |at: u64| self.word(self.page + at as usize % self.bytes).load(Ordering::Relaxed);
        while tail < head {
            let header = data(tail);
            if header as u32 == RECORD_SAMPLE {
                take(data(tail + 8) as usize);
            }
            tail += (header >> 48).next_multiple_of(8).max(8);
        }
        self.word(TAIL).store(head, Ordering::Release);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and is not used again.
        unsafe { libc::munmap(self.start as _, self.page + self.bytes) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::thread_id;

    /// A kernel that refuses leaves nothing to test here; the tests of the report cover that case.
    #[test]
    fn a_ring_that_wraps_gives_each_sample_once() {
        const PERIOD: u64 = 100_000;
        let opened = Ring::open(thread_id(), PERIOD, 256).ok().zip(Count::open(CPU_CLOCK, thread_id()).ok());
        let Some((mut ring, clock)) = opened else { return };
        let mut samples = 0;
        while samples < 1000 {
            (0..100_000).for_each(|step| _ = std::hint::black_box(step));
            ring.drain(|address| samples += u64::from(address != 0));
            assert!(clock.read().unwrap() < 100_000 * PERIOD, "only {samples} samples came");
        }
        assert!(samples <= clock.read().unwrap() / PERIOD + 10);
    }
}
