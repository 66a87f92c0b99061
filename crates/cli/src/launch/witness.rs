//! Tells a signal that was sent to us alone from one that the command has had as well.
//!
//! Terminals, shells and launchers signal a whole process group. Handing that on would deliver it twice: a program
//! would write two checkpoints, and mpirun would skip its clean-up. Nothing in a signal says whom else it went to, so
//! an idle process of our group keeps the same signals blocked, and we look at which are pending there.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::environment::PRELOAD;

/// Slurm signals the processes of a step one by one.
const SENDING: Duration = Duration::from_millis(20);

pub struct Witness {
    process: Option<Child>,
    /// Bit 0 is signal 1, as in /proc.
    seen: u64,
}

impl Witness {
    /// The signals must be blocked already. The process ends with us, as its input does.
    pub fn new() -> Self {
        let mut command = Command::new("cat");
        command.env_remove(PRELOAD).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { process: command.spawn().ok(), seen: 0 }
    }

    /// Whether the signal that we have just taken went to our whole group.
    pub fn has_had(&mut self, signal: i32) -> bool {
        std::thread::sleep(SENDING);
        let (pending, bit) = (self.pending().unwrap_or(0), 1 << (signal - 1));
        let seen = self.seen | pending;
        if pending != 0 {
            // They would stay pending for ever.
            *self = Self::new();
        }
        self.seen = seen & !bit;
        seen & bit != 0
    }

    fn pending(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.as_ref()?.id())).ok()?;
        u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?.trim(), 16).ok()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            drop(process.kill().and_then(|()| process.wait()));
        }
    }
}
