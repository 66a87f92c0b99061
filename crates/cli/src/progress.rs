//! A progress bar, which shows only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mpinvtx_format::read::Process;

/// It counts ranges, and vanishes when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(title: &'static str, ranges: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::new(ranges).with_style(style.expect("the template is valid")).with_message(title);
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn ranges_of(process: &Process) -> u64 {
        process.threads.iter().flat_map(|thread| &thread.rows).fold(0, |sum, row| sum.saturating_add(row.calls))
    }

    pub fn add(&self, more: u64) {
        self.0.inc(more);
    }

    pub fn set(&self, ranges: u64) {
        self.0.set_position(ranges);
    }
}
