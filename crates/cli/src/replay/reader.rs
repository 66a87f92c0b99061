//! Turns the events of one rank into operations, calls and changes of activity.

use mpinvtx_format::read::Process;
use mpinvtx_format::{Event, Fold, SiteId};

use super::catalog::SiteFacts;
use super::operation::Polling;
use super::requests::{Caller, Requests};
use super::{ActivityId, Batch, Call, Catalog, Change, Lane, Merged, NEVER, Role, Time, Timebase};

/// An open range.
#[derive(Clone, Copy)]
struct Frame {
    start: Time,
    facts: SiteFacts,
    activity: ActivityId,
}

#[derive(Clone)]
struct Thread {
    innermost: Frame,
    outer: Vec<Frame>,
    idle_since: Time,
}

pub struct Reader<'a> {
    events: Merged<'a>,
    timebase: Timebase,
    sites: &'a [SiteFacts],
    threads: Vec<Thread>,
    main_thread: usize,
    pub requests: Requests<'a>,
    buffer: Batch,
    /// Where in the buffer the operations of the call in hand begin.
    awaited_from: usize,
    /// How many operations in the buffer are known not to hold it back.
    settled: usize,
    /// No call that is still unread begins before this.
    reached: Time,
    last_change: Time,
    pub ranges_read: u64,
    /// Where damage ends the trace. What follows could not be matched rightly.
    pub damaged_after: Option<Time>,
}

impl<'a> Reader<'a> {
    pub fn new(process: &'a Process, lane: Lane, catalog: &'a Catalog, timebase: Timebase) -> Self {
        let activity = ActivityId::OUTSIDE.counting(catalog.counts_all);
        let innermost = Frame { start: -NEVER, facts: SiteFacts::default(), activity };
        Self {
            events: Merged::new(process),
            timebase,
            sites: &catalog.sites[lane as usize],
            threads: vec![Thread { innermost, outer: Vec::new(), idle_since: NEVER }; process.threads.len()],
            main_thread: process.main_thread(),
            requests: Requests::new(process.rank(), &catalog.lanes),
            buffer: Batch { changes: vec![Change { time: -NEVER, activity }], ..Batch::default() },
            awaited_from: 0,
            settled: 0,
            reached: -NEVER,
            last_change: -NEVER,
            ranges_read: 0,
            damaged_after: None,
        }
    }

    /// Reads until about `quota` steps can be handed on, and gives the time up to which they can, which is past
    /// `horizon`. A receive is held back until its outcome is read, or the buffer has `limit` steps.
    pub fn read_ahead(&mut self, horizon: Time, quota: usize, limit: usize) -> Time {
        let mut wanted = quota;
        loop {
            self.fill(wanted);
            let operations = &self.buffer.operations;
            if self.reached == NEVER {
                return NEVER;
            }
            if self.buffer.len() >= limit {
                self.settled = self.settled.max(operations.len().div_ceil(2));
            }
            let is_settled = |index: usize| operations[index].end != NEVER || operations[index].role == Role::Send;
            self.settled = (self.settled..operations.len()).find(|&at| !is_settled(at)).unwrap_or(operations.len());
            let ready = operations.get(self.settled).map_or(self.reached, |held| held.time.min(self.reached));
            if ready > horizon && self.buffer.changes.partition_point(|it| it.time < ready) + self.settled >= quota / 2
            {
                return ready;
            }
            wanted = self.buffer.len() + (quota / 4).max(self.buffer.len() / 8) + 1;
        }
    }

    pub fn hand_on(&mut self, horizon: Time, batch: &mut Batch) {
        self.buffer.split_off_front(horizon, batch);
        self.requests.first += batch.operations.len() as u64;
        self.settled = self.settled.saturating_sub(batch.operations.len());
        self.awaited_from -= batch.awaited.len();
        batch.is_last = self.reached == NEVER && self.buffer.len() == 0;
    }

    /// Stops right after an enter, so that the code before that call has its name.
    fn fill(&mut self, steps: usize) {
        if self.reached == NEVER || self.buffer.len() >= steps {
            return;
        }
        let mut unranged = None;
        while let Some(event) = self.events.next() {
            match event {
                Event::Enter { site, ticks } => {
                    self.enter(site, self.timebase.time(ticks));
                    if self.buffer.len() >= steps {
                        return;
                    }
                }
                Event::Leave { ticks, .. } => self.leave(self.timebase.time(ticks)),
                Event::Record(record) if unranged.is_none() => {
                    let Frame { start, facts, .. } = &self.threads[self.events.thread()].innermost;
                    self.requests.add(&record, Caller { start: *start, facts }, &mut self.buffer);
                }
                Event::Record(record) => {
                    let (start, kept) = (unranged.take().unwrap_or_default(), self.buffer.awaited.len());
                    self.requests.add(&record, Caller { start, facts: &SiteFacts::default() }, &mut self.buffer);
                    self.requests.end(kept, start, &mut self.buffer);
                    self.buffer.awaited.truncate(kept);
                    self.reached = self.reached.max(start);
                    if self.buffer.len() >= steps {
                        return;
                    }
                }
                Event::Unranged { ticks, .. } => unranged = Some(self.timebase.time(ticks)),
                Event::Polls { site, fold } => self.polls(site, &fold),
                Event::Gap => {
                    self.damaged_after = Some(self.reached);
                    break;
                }
                _ => {}
            }
        }
        self.reached = NEVER;
    }

    #[inline(always)]
    fn facts(&self, site: SiteId) -> SiteFacts {
        self.sites.get(site.0 as usize).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Time) {
        let facts = self.facts(site);
        let thread = &mut self.threads[self.events.thread()];
        let activity = facts.inside.counting(thread.innermost.activity.counts() || facts.opens_scope);
        thread.outer.push(std::mem::replace(&mut thread.innermost, Frame { start: time, facts, activity }));
        self.reached = self.reached.max(time);
        self.ranges_read += 1;
        self.change(time, activity, facts.before);
    }

    #[inline(always)]
    fn leave(&mut self, time: Time) {
        let is_on_main_thread = self.events.thread() == self.main_thread;
        let thread = &mut self.threads[self.events.thread()];
        let Some(outer) = thread.outer.pop() else { return };
        let Frame { start, facts, activity } = std::mem::replace(&mut thread.innermost, outer);
        let idle_since = std::mem::replace(&mut thread.idle_since, NEVER).min(start);
        let awaited = (self.buffer.awaited.len() - self.awaited_from) as u32;
        if awaited > 0 {
            let (end, site) = (time.max(start), facts.before.counting(activity.counts()));
            self.requests.end(self.awaited_from, end, &mut self.buffer);
            self.buffer.calls.push(Call { start, end, idle_since, site, awaited, is_on_main_thread });
            self.awaited_from = self.buffer.awaited.len();
        }
        self.change(time, outer.activity, ActivityId::OUTSIDE);
    }

    /// `before` names the stretch that ends here, if that lay outside all regions.
    #[inline(always)]
    fn change(&mut self, time: Time, activity: ActivityId, before: ActivityId) {
        if self.events.thread() != self.main_thread {
            return;
        }
        if let Some(last) = self.buffer.changes.last_mut().filter(|last| last.activity.index() == 0) {
            last.activity = before.counting(last.activity.counts());
        }
        self.last_change = self.last_change.max(time);
        self.buffer.changes.push(Change { time: self.last_change, activity });
    }

    fn polls(&mut self, site: SiteId, fold: &Fold) {
        let (span, facts) = (self.timebase.time(fold.start)..self.timebase.time(fold.end), self.facts(site));
        let thread = &mut self.threads[self.events.thread()];
        let around = thread.innermost;
        let mut more_mpi = self.timebase.duration(fold.ticks);
        if more_mpi > (span.end - span.start) / 2 {
            thread.idle_since = thread.idle_since.min(span.start);
            more_mpi -= (span.end - span.start.max(self.last_change)).max(0);
            self.change(span.start, facts.inside.counting(around.activity.counts()), facts.before);
            self.change(span.end, around.activity, ActivityId::OUTSIDE);
        }
        if self.events.thread() == self.main_thread && around.activity.counts() && !around.facts.is_mpi {
            self.buffer.polls.push(Polling { span, more_mpi });
        }
    }
}
