//! Waits for a moment when no other thread can be amid the instructions that a patch replaces.
//!
//! A sleeping thread is in a system call, and a function that starts with one is never patched.

use std::time::{Duration, Instant};

/// Thread pools spin for up to 200 ms before they sleep.
const PATIENCE: Duration = Duration::from_millis(500);

/// One for each scan, so that a busy thread holds it up only once.
#[derive(Default)]
pub struct OtherThreads {
    deadline: Option<Instant>,
}

impl OtherThreads {
    pub fn wait_until_asleep(&mut self) -> bool {
        let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
        while are_asleep() != Some(true) {
            if Instant::now() >= deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

fn are_asleep() -> Option<bool> {
    let own = std::fs::read_link("/proc/thread-self").ok()?;
    for task in std::fs::read_dir("/proc/self/task").ok()? {
        let task = task.ok()?.path();
        if task.file_name() != own.file_name() {
            // The state follows the thread's name, which is in brackets.
            let stat = std::fs::read(task.join("stat")).ok()?;
            if !matches!(stat.rsplit(|&byte| byte == b')').next()?, [b' ', b'S' | b'Z', ..]) {
                return Some(false);
            }
        }
    }
    Some(true)
}
