//! What the kernel says of this process's other threads.

use std::time::{Duration, Instant};

/// Waits until each other thread whose name `matters` is asleep. False if that is not seen by the deadline.
pub fn wait_until_asleep(deadline: Instant, matters: fn(&[u8]) -> bool) -> bool {
    loop {
        match are_asleep(matters) {
            Some(true) => return true,
            _ if Instant::now() >= deadline => return false,
            _ => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

fn are_asleep(matters: fn(&[u8]) -> bool) -> Option<bool> {
    let own = std::fs::read_link("/proc/thread-self").ok()?;
    for task in std::fs::read_dir("/proc/self/task").ok()? {
        let task = task.ok()?.path();
        if task.file_name() != own.file_name() {
            // The state follows the thread's name, which is in brackets.
            let stat = std::fs::read(task.join("stat")).ok()?;
            let (open, close) =
                (stat.iter().position(|&byte| byte == b'(')?, stat.iter().rposition(|&byte| byte == b')')?);
            if matters(stat.get(open + 1..close)?) && !matches!(stat[close..], [_, b' ', b'S' | b'Z', ..]) {
                return Some(false);
            }
        }
    }
    Some(true)
}
