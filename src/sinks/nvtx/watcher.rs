//! Looks after threads that hang or have gone quiet, since nsys may end the report at any time.

use std::sync::Once;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::row::EXITING;
use crate::event::{self, Flush, Kind, Thread, Ticks, roughly};
use crate::process;

const PERIOD: Duration = Duration::from_millis(250);
/// What has waited this long goes to a stand-in.
const OLD_MICROSECONDS: u64 = 500_000;
/// A call is marked after this time, and again each time that it has passed.
const STUCK_MICROSECONDS: u64 = 1_000_000;

pub fn start() {
    static STARTED: Once = Once::new();
    // Without it ranges still arrive, later.
    STARTED.call_once(|| drop(process::spawn("mpinvtx", watch)));
}

fn watch() {
    let mut previous = event::now();
    loop {
        std::thread::sleep(PERIOD);
        if EXITING.load(Ordering::Relaxed) || process::has_main_ended() {
            return;
        }
        let time = event::now();
        event::visit_others(|thread| look_after(thread, previous, time));
        super::backlog::hand_over();
        previous = time;
    }
}

fn look_after(thread: &mut Thread, previous: Ticks, time: Ticks) {
    let old_fold = thread.folding_since().is_some_and(|begin| time.saturating_sub(begin) > roughly(STUCK_MICROSECONDS));
    if old_fold {
        thread.end_folds();
    }
    let periods = |begin: Ticks, until: Ticks| until.saturating_sub(begin) / roughly(STUCK_MICROSECONDS);
    let stuck = thread.open_call().copied().filter(|call| {
        matches!(call.name.kind, Kind::Mpi(_)) && periods(call.begin, time) > periods(call.begin, previous)
    });
    let Some(row) = &mut thread.sinks.nvtx else { return };
    if old_fold || row.batches.has_waited(time, OLD_MICROSECONDS) {
        crate::sinks::Sink::flush(row, Flush::Now);
    }
    if let Some(call) = stuck {
        row.mark_open_call(call.name);
    }
}
