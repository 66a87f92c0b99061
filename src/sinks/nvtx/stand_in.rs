//! A thread that emits ranges for one that cannot.
//!
//! Ranges land on the row of the thread that submits them. On one shared row, those of different threads
//! would overlap, so each thread that needs it gets a stand-in of its own.

use std::ffi::CString;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use super::tool::Tool;
use crate::process;

type Job = Box<dyn FnOnce() + Send>;

static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

/// Its thread ends when it is dropped.
pub struct StandIn(Sender<Job>);

impl StandIn {
    pub fn start(tool: &'static Tool, label: String) -> Self {
        let (sender, jobs) = channel::<Job>();
        // If there is no thread to be had, `run` finds the channel closed.
        let _ = process::spawn("mpinvtx", move || {
            tool.name_thread(process::thread_id(), &CString::new(label).unwrap_or_default());
            for job in jobs {
                job();
                UNFINISHED.fetch_sub(1, Ordering::Release);
            }
        });
        Self(sender)
    }

    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        UNFINISHED.fetch_add(1, Ordering::Relaxed);
        if let Err(refused) = self.0.send(Box::new(job)) {
            refused.0();
            UNFINISHED.fetch_sub(1, Ordering::Release);
        }
    }
}

/// Waits for all stand-ins, but never so long that the program would seem to hang.
pub fn wait_for_all() {
    let deadline = Instant::now() + Duration::from_secs(5);
    while UNFINISHED.load(Ordering::Acquire) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(200));
    }
}
