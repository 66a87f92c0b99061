//! One thread's row in the timeline.
//!
//! A direct push and pop costs microseconds, and reaches the tool at once. A batched range costs a thirtieth
//! of that, and has to wait. So ranges go directly while that takes under about 1% of the thread's time.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicBool, Ordering};

use super::batches::Batches;
use super::payload::{Field, Payload};
use super::stand_in::StandIn;
use super::tool::Tool;
use super::{capture, watcher};
use crate::event::{Flush, Fold, Group, Kind, Name, Range, Record, Start, Ticks, now, roughly};
use crate::process;
use crate::sinks::Sink;

/// Ranges that come at this distance go directly for ever.
const DIRECT_MICROSECONDS: u64 = 200;
/// So do this many in a burst.
const DIRECT_BURST: u64 = 256;
/// After a dense stretch, a lull of this many distances brings direct ranges back.
const LULL: u64 = 32;
/// The owner submits what has waited this long, so that the watcher need not.
const LONGEST_WAIT_MICROSECONDS: u64 = 50_000;

const PUSHED: Ticks = Ticks::MAX;

/// No flush is left to come, so nothing may wait.
pub(super) static EXITING: AtomicBool = AtomicBool::new(false);

pub struct Row {
    tool: &'static Tool,
    index: u32,
    tid: u32,
    /// The program's name for the thread.
    given_name: Option<String>,
    /// Inside a capture that another process may close at any time, nothing can wait in a batch.
    never_waits: bool,
    /// For each open range, its begin, or `PUSHED`.
    begins: Vec<Ticks>,
    /// The tool times a pop itself, a little after we did. Batched ranges keep clear of it, so that all nest.
    popped_at: Ticks,
    /// The time by which all ranges so far would be paid for, at one for each `DIRECT_MICROSECONDS`.
    paid_until: Ticks,
    /// The innermost range's.
    payload: Payload,
    pub(super) batches: Batches,
    stand_in: Option<StandIn>,
}

impl Row {
    pub fn new(index: u32, tid: u32) -> Option<Self> {
        let tool = Tool::get()?;
        watcher::start();
        let (payload, batches) = (Payload::default(), Batches::new());
        let row = Self {
            tool,
            index,
            tid,
            given_name: None,
            never_waits: capture::is_shared(),
            begins: Vec::new(),
            popped_at: 0,
            paid_until: 0,
            payload,
            batches,
            stand_in: None,
        };
        row.name_after_rank();
        Some(row)
    }

    fn label(&self) -> String {
        if let Some(name) = &self.given_name {
            return name.clone();
        }
        let owner = process::identity().map_or("process".to_owned(), |identity| format!("rank {}", identity.rank));
        if self.index == 0 { owner } else { format!("{owner} thread {}", self.index) }
    }

    pub(super) fn name_after_rank(&self) {
        if let (Some(_), Ok(label)) = (process::identity(), CString::new(self.label())) {
            self.tool.name_thread(self.tid, &label);
        }
    }

    /// Charges a range to the budget, and tells whether it is within it.
    #[inline(always)]
    fn is_sparse_at(&mut self, time: Ticks) -> bool {
        let step = roughly(DIRECT_MICROSECONDS);
        self.paid_until = (self.paid_until.max(time) + step).min(time + step * (DIRECT_BURST + LULL));
        self.paid_until <= time + step * DIRECT_BURST
    }

    #[inline(never)]
    fn push(&mut self, name: &Name, number: Option<i64>) {
        self.batches.submit(self.tool);
        self.tool.push(name, number);
    }

    #[inline(never)]
    fn pop(&mut self) {
        self.batches.submit(self.tool);
        self.tool.pop(&self.payload);
        self.popped_at = now();
    }

    /// Ends a range that was not pushed.
    #[inline(always)]
    fn batch(&mut self, name: &Name, begin: Ticks, end: Ticks) {
        let full = self.batches.add(self.tool.registered(name), [begin, end], &self.payload);
        let urgent = self.never_waits | EXITING.load(Ordering::Relaxed);
        if full | urgent | self.batches.has_waited(end, LONGEST_WAIT_MICROSECONDS) {
            self.flush(Flush::Now);
        }
    }

    /// False while a visitor holds the owner back. Whatever a thread submits lands on its own row.
    fn is_owner(&self) -> bool {
        process::thread_id() == self.tid
    }

    fn stand_in(&mut self) -> &StandIn {
        let label = self.label();
        self.stand_in.get_or_insert_with(|| StandIn::start(self.tool, format!("{label} (continued)")))
    }

    /// A range that is still open when the report ends is lost or has a false time, so marks show it.
    pub(super) fn mark_open_call(&self, name: &Name) {
        if let Ok(text) = CString::new(format!("{} is in {}", self.label(), name.text.to_string_lossy())) {
            self.tool.mark_text(&text);
        }
    }

    /// For a tool that takes no times of ours: the folds stand where they end, with their counts.
    fn push_and_pop_folds(&mut self, folds: &[Fold]) {
        let tool = self.tool;
        let counts = folds.iter().map(|fold| (fold.name, fold.calls as i64));
        let emit = move |(name, calls)| {
            tool.push(name, Some(calls));
            tool.pop(&Payload::default());
        };
        if self.is_owner() {
            counts.for_each(emit);
        } else {
            let counts: Vec<_> = counts.collect();
            self.stand_in().run(move || counts.into_iter().for_each(emit));
        }
    }
}

impl Sink for Row {
    #[inline(always)]
    fn enter(&mut self, range: &Range, start: Start) {
        let affordable = self.is_sparse_at(range.begin) | self.never_waits;
        let direct = (affordable & (start != Start::Late)) | !self.tool.takes_batches;
        let direct = direct | (capture::trigger() == Some(range.name.text));
        if direct {
            self.push(range.name, range.number);
        }
        self.begins.push(if direct { PUSHED } else { range.begin.max(self.popped_at) });
    }

    #[inline(always)]
    fn record(&mut self, name: &'static Name, record: &Record) {
        self.payload.add(record, name.kind == Kind::Mpi(Group::Wait));
    }

    #[inline(always)]
    fn leave(&mut self, range: &Range, end: Ticks) {
        let begin = self.begins.pop().unwrap_or(range.begin);
        if begin == PUSHED {
            self.pop();
        } else {
            if let Some(number) = range.number {
                self.payload.set(Field::Number, number as u64);
            }
            self.batch(range.name, begin, end.max(self.popped_at));
        }
        self.payload.clear();
    }

    fn untimed(&mut self, name: &'static Name, calls: u64, time: Ticks) {
        self.mark(name, Some(calls as i64), time);
    }

    fn folds_ended(&mut self, folds: &[Fold], _: Ticks) {
        if !self.tool.takes_batches {
            return self.push_and_pop_folds(folds);
        }
        for (index, fold) in folds.iter().enumerate() {
            self.payload.set(Field::Calls, fold.calls);
            self.batch(fold.name, fold.begin, fold.end_around(&folds[index + 1..]));
        }
        self.payload.clear();
    }

    fn mark(&mut self, name: &'static Name, number: Option<i64>, _: Ticks) {
        self.tool.mark(name, number);
    }

    fn counter(&mut self, name: &'static Name, value: u64, _: Ticks) {
        self.tool.counter(name, value);
    }

    fn started(&mut self, id: u64, range: &Range) {
        self.tool.start(id, range);
    }

    fn ended(&mut self, id: u64, _: &Range, _: Ticks) {
        self.tool.end(id);
    }

    fn thread_named(&mut self, name: &CStr) {
        self.given_name = Some(name.to_string_lossy().into_owned());
        self.tool.name_thread(self.tid, name);
    }

    fn pause_changed(&mut self, _: bool, _: Ticks) {
        self.tool.state_pause();
    }

    #[inline(never)]
    fn flush(&mut self, _: Flush) {
        if self.batches.is_empty() {
            return;
        }
        if self.is_owner() {
            self.batches.submit(self.tool);
        } else {
            let (tool, mut batches) = (self.tool, std::mem::replace(&mut self.batches, Batches::new()));
            self.stand_in().run(move || batches.submit(tool));
        }
    }
}
