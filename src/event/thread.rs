//! One thread's open ranges, kept nested whatever the program does.

use super::fold::Folds;
use super::{Caller, Flush, Kind, Name, Range, Record, Start, Ticks, now};
use crate::sinks::{Sink, Sinks};
use crate::sources::functions::Rate;
use crate::{process, say};

/// Deeper ranges are dropped, so that pushes with no pop cannot use up memory.
const MOST_OPEN: usize = 4096;
/// Markers and traced functions leave this many more to the other calls, whose figures must stay exact.
const SPARE_DEPTH: usize = 256;

#[derive(Clone, Copy)]
struct Open {
    range: Range,
    /// `Thread::innermost` before this range opened.
    outer: Caller,
    /// False for a marker that was pushed while paused.
    shown: bool,
    /// A marker that was popped inside a later call, and ends with that call.
    popped: bool,
}

pub struct Thread<S = Sinks> {
    pub sinks: S,
    stack: Vec<Open>,
    /// The caller of the innermost open call.
    innermost: Caller,
    /// A poll in progress, of which the sinks have not heard.
    poll: Option<Range>,
    folds: Folds,
    /// Markers that were pushed inside a call and outlive it, innermost first.
    carried: Vec<Open>,
    /// Whether `carried` or a `popped` marker needs attention when a call ends.
    untidy: bool,
    markers_too_deep: u64,
    last_id: u64,
    /// Room that a source may borrow for the length of a call.
    pub scratch: Vec<u64>,
    /// By the id of a traced function's name.
    pub function_rates: Vec<Rate>,
    pub latest_call: Option<crate::mpi::Latest>,
}

impl<S: Sink> Thread<S> {
    pub(super) fn new(index: u32, sinks: S) -> Self {
        Self {
            sinks,
            stack: Vec::with_capacity(16),
            innermost: Caller::NONE,
            poll: None,
            folds: Folds::new(),
            carried: Vec::new(),
            untidy: false,
            markers_too_deep: 0,
            last_id: u64::from(index) << 44,
            scratch: Vec::new(),
            function_rates: Vec::new(),
            latest_call: None,
        }
    }

    /// A number for a request or an overlapping range, unique in the process and never 0.
    #[inline(always)]
    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Opens the range of a call. [`Thread::returned`] and [`Thread::leave`] end it.
    #[inline(always)]
    pub fn enter(&mut self, range: Range, start: Start) {
        self.try_enter(range, start);
    }

    /// Like `enter`. False if the call lies too deep to be shown.
    #[inline(always)]
    pub fn try_enter(&mut self, range: Range, start: Start) -> bool {
        self.settle(range.caller, range.begin);
        self.open(range, start, true)
    }

    /// Like `enter`, for a call that is folded if it ends with [`Thread::poll_failed`].
    #[inline(always)]
    pub fn enter_poll(&mut self, range: Range) {
        if self.poll.is_some() || self.innermost <= range.caller.outermost() {
            self.settle_slowly(range.caller, range.begin);
        }
        self.poll = Some(range);
    }

    #[inline(always)]
    pub fn poll_failed(&mut self, caller: Caller) {
        let Some(poll) = self.poll.take_if(|poll| poll.caller == caller) else {
            // Events came from inside the poll, which made it a range.
            return self.end_call(caller);
        };
        // SAFETY: the poll's handler is still running.
        let [_, return_address] = unsafe { caller.frame_record() };
        let index = self.folds.extend(&poll, return_address).unwrap_or_else(|| self.begin_fold(&poll, return_address));
        self.sinks.polled(index, &self.folds.open[index], &poll);
    }

    #[cold]
    #[inline(never)]
    fn begin_fold(&mut self, poll: &Range, return_address: usize) -> usize {
        let end = now();
        if !self.folds.has_room_at(poll.begin) {
            self.end_folds();
        }
        self.folds.begin(poll, return_address, end)
    }

    /// Makes the call's range the innermost, for its records and `leave`. False if it has none.
    #[inline(always)]
    pub fn returned(&mut self, caller: Caller, end: Ticks) -> bool {
        (self.is_calm() && self.stack.last().is_some_and(|open| open.range.caller == caller))
            || self.returned_slowly(caller, end)
    }

    #[cold]
    #[inline(never)]
    fn returned_slowly(&mut self, caller: Caller, end: Ticks) -> bool {
        self.end_folds();
        if let Some(poll) = self.poll.take().filter(|poll| poll.caller >= caller) {
            self.open(poll, Start::Late, true);
        }
        let depth = self.stack.iter().rposition(|open| open.range.caller == caller);
        depth.inspect(|depth| self.unwind_to(depth + 1, end)).is_some()
    }

    /// A record of the innermost range, between `returned` and `leave`.
    #[inline(always)]
    pub fn record(&mut self, name: &'static Name, record: &Record) {
        self.sinks.record(name, record);
    }

    /// A record of a call that has no range, as it is excluded or paused.
    #[cold]
    #[inline(never)]
    pub fn record_unranged(&mut self, name: &'static Name, record: &Record, time: Ticks) {
        self.settle(Caller::NONE, time);
        self.sinks.unranged(name, record, time);
    }

    /// Ends the range for which `returned` gave true.
    #[inline(always)]
    pub fn leave(&mut self, end: Ticks) {
        self.close(end);
        if self.untidy {
            self.tidy(end);
        }
    }

    /// Ends the range of a call that has no records.
    #[inline]
    pub fn end_call(&mut self, caller: Caller) {
        let end = now();
        if self.returned(caller, end) {
            self.leave(end);
        }
    }

    /// Opens a marker, whose `caller` is `NONE`. False if it is too deep to be shown.
    #[inline(always)]
    pub fn push(&mut self, marker: Range) -> bool {
        self.settle(Caller::NONE, marker.begin);
        let fits = self.markers_too_deep == 0 && self.open(marker, Start::Now, !process::is_paused());
        self.markers_too_deep += u64::from(!fits);
        fits
    }

    /// Ends the domain's innermost marker. False if there is none.
    #[inline(always)]
    pub fn pop(&mut self, domain: u32, end: Ticks) -> bool {
        if self.markers_too_deep > 0 {
            self.markers_too_deep -= 1;
            return true;
        }
        self.settle(Caller::NONE, end);
        let Some(depth) = self.marker_depth(domain) else { return false };
        if depth + 1 == self.stack.len() {
            self.leave(end);
        } else {
            self.pop_beneath_others(depth, end);
        }
        true
    }

    /// Markers of other domains can be cut and resumed. A call cannot, so beneath one the marker ends with it.
    #[cold]
    fn pop_beneath_others(&mut self, depth: usize, end: Ticks) {
        self.stack[depth].popped = true;
        if self.stack[depth..].iter().all(|open| open.range.caller == Caller::NONE) {
            self.unwind_to(depth, end);
        }
        self.tidy(end);
    }

    #[inline(always)]
    fn marker_depth(&self, domain: u32) -> Option<usize> {
        let is_marker = |open: &Open| open.range.caller == Caller::NONE && !open.popped;
        self.stack.iter().rposition(|open| is_marker(open) && open.range.name.domain == domain)
    }

    /// The marker that a pop would end.
    pub fn open_marker(&self, domain: u32) -> Option<&'static Name> {
        self.marker_depth(domain).map(|depth| self.stack[depth].range.name)
    }

    /// The sinks, ready for an event that is no nested range: a mark, a counter, an overlapping range.
    #[inline]
    pub fn sinks_at(&mut self, time: Ticks) -> &mut S {
        self.settle(Caller::NONE, time);
        &mut self.sinks
    }

    pub(crate) fn pause_changed(&mut self, paused: bool) {
        let time = now();
        self.sinks_at(time).pause_changed(paused, time);
    }

    /// The range of the innermost call in progress.
    pub fn open_call(&self) -> Option<&Range> {
        self.stack.iter().map(|open| &open.range).rfind(|range| range.caller != Caller::NONE)
    }

    /// The begin of the folds that are open.
    pub fn folding_since(&self) -> Option<Ticks> {
        self.folds.open.first().map(|fold| fold.begin)
    }

    pub fn end_folds(&mut self) {
        if !self.folds.open.is_empty() {
            self.sinks.folds_ended(&self.folds.open, self.folds.latest);
            self.folds.open.clear();
        }
    }

    /// Has the sinks pass on every finished range.
    pub fn flush(&mut self, reason: Flush) {
        self.end_folds();
        self.sinks.flush(reason);
    }

    /// Ends every range, as the thread will never return to them.
    pub fn close_all(&mut self) {
        self.end_folds();
        self.poll = None;
        self.unwind_to(0, now());
        if let Some(marker) = self.carried.first() {
            static LEFT_OPEN: say::Once = say::Once::new();
            LEFT_OPEN.say(|| format!("the range {:?} has no pop, and ends with its thread", marker.range.name.text));
        }
        self.carried.clear();
    }

    #[inline(always)]
    fn is_calm(&self) -> bool {
        self.poll.is_none() & self.folds.open.is_empty()
    }

    /// Brings the sinks up to date before an event. A call from `caller` shows which calls are over.
    #[inline(always)]
    fn settle(&mut self, caller: Caller, time: Ticks) {
        if !self.is_calm() | (caller != Caller::NONE && self.innermost <= caller.outermost()) {
            self.settle_slowly(caller, time);
        }
    }

    #[cold]
    #[inline(never)]
    fn settle_slowly(&mut self, caller: Caller, time: Ticks) {
        // SAFETY: the call from `caller` is the one that is being entered.
        let is_over = |call: Caller| caller != Caller::NONE && unsafe { caller.shows_end_of(call) };
        self.end_folds();
        if let Some(poll) = self.poll.take().filter(|poll| !is_over(poll.caller)) {
            self.open(poll, Start::Late, true);
        }
        if is_over(self.innermost) {
            while is_over(self.innermost) {
                self.unwind_to(self.stack.len() - 1, time);
            }
            self.tidy(time);
        }
    }

    #[inline(always)]
    fn open(&mut self, range: Range, start: Start, shown: bool) -> bool {
        if self.stack.len() >= MOST_OPEN && !has_spare_room(self.stack.len(), range.name.kind) {
            return false;
        }
        self.stack.push(Open { range, outer: self.innermost, shown, popped: false });
        if range.caller != Caller::NONE {
            self.innermost = range.caller;
        }
        if shown {
            self.sinks.enter(&range, start);
        }
        true
    }

    #[inline(always)]
    fn close(&mut self, end: Ticks) {
        let Some(open) = self.stack.last() else { return };
        self.innermost = open.outer;
        if open.shown {
            self.sinks.leave(&open.range, end.max(open.range.begin));
        }
        self.stack.pop();
    }

    /// Closes the ranges above `depth`, and keeps the markers among them for `tidy` to resume.
    fn unwind_to(&mut self, depth: usize, end: Ticks) {
        while let Some(&open) = self.stack.get(depth..).and_then(<[Open]>::last) {
            self.close(end);
            if open.range.caller == Caller::NONE && !open.popped {
                self.carried.push(open);
                self.untidy = true;
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn tidy(&mut self, time: Ticks) {
        while self.stack.last().is_some_and(|open| open.popped) {
            self.close(time);
        }
        while let Some(marker) = self.carried.pop() {
            self.open(Range { begin: time, ..marker.range }, Start::Resumed, marker.shown);
        }
        self.untidy = self.stack.iter().any(|open| open.popped);
    }
}

#[cold]
fn has_spare_room(depth: usize, kind: Kind) -> bool {
    !matches!(kind, Kind::Marker | Kind::Function) && depth < MOST_OPEN + SPARE_DEPTH
}

#[cfg(test)]
#[path = "thread_tests.rs"]
mod tests;
