//! The events of one thread within a window of time, with every range closed.

use std::collections::VecDeque;
use std::ops::Range;

use mpinvtx_format::{Event, Fold, SiteId};

/// Ranges and folds are cut at the window's ends. A call's records come only if it begins in the window.
/// Ranges that never end, as the process died or its trace is damaged, end at its last sign of life.
pub struct Excerpt<I> {
    events: Option<I>,
    window: Range<u64>,
    last_ticks: u64,
    /// The time of the latest event, up to which nothing is missing.
    now: u64,
    /// The site and start of each open range. Until the window is reached, none has been shown.
    open: Vec<(SiteId, u64)>,
    has_begun: bool,
    /// Whether records and numbers belong to something that is shown.
    shows_details: bool,
    queued: VecDeque<Event>,
}

impl<I: Iterator<Item = Event>> Excerpt<I> {
    pub fn new(events: I, window: Range<u64>, last_ticks: u64) -> Self {
        let (events, open, queued) = (Some(events).filter(|_| !window.is_empty()), Vec::new(), VecDeque::new());
        Self { events, window, last_ticks, now: 0, open, has_begun: false, shows_details: false, queued }
    }

    /// Handles whatever is not an ordinary event in the middle of the window.
    #[cold]
    fn at_edge(&mut self, event: Option<Event>) {
        let Some(event) = event else {
            self.events = None;
            return self.close(self.last_ticks.max(self.now));
        };
        let Some(Range { start, end }) = span_of(&event) else {
            if event == Event::Gap {
                self.close(self.now);
                self.queued.push_back(event);
            }
            return;
        };
        self.now = self.now.max(end);
        if end >= self.window.start {
            self.begin();
        }
        let (from, to) = (start.max(self.window.start), end.min(self.window.end));
        match event {
            Event::Polls { site, fold } if from < to => {
                let share = |whole: u64| (whole as f64 * (to - from) as f64 / (end - start) as f64).round() as u64;
                let fold = Fold { start: from, end: to, calls: share(fold.calls).max(1), ticks: share(fold.ticks) };
                self.queued.push_back(Event::Polls { site, fold });
            }
            Event::Overlapping { site, .. } if from < to => {
                self.queued.push_back(Event::Overlapping { site, start: from, ticks: to });
            }
            // Those that began in the window may end long after it, so the rest of the trace is read too.
            _ if end >= self.window.end => self.close(end),
            _ if self.has_begun => {
                let shown = self.track(event);
                self.queued.extend(shown);
            }
            _ => _ = self.track(event),
        }
    }

    fn begin(&mut self) {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.queued.extend(self.open.iter().map(|&(site, _)| Event::Enter { site, ticks: self.window.start }));
        }
    }

    fn close(&mut self, ticks: u64) {
        if ticks >= self.window.start {
            self.begin();
        }
        self.shows_details = false;
        for (site, start) in self.open.drain(..).rev().filter(|_| self.has_begun) {
            let start = start.max(self.window.start);
            self.queued.push_back(Event::Leave { site, start, ticks: ticks.min(self.window.end).max(start) });
        }
    }

    #[inline(always)]
    fn track(&mut self, event: Event) -> Option<Event> {
        self.shows_details = self.has_begun;
        match event {
            Event::Enter { site, ticks } => self.open.push((site, ticks)),
            Event::Leave { site, start, ticks } => {
                self.open.pop()?;
                return Some(Event::Leave { site, start: start.max(self.window.start), ticks });
            }
            _ => {}
        }
        Some(event)
    }
}

impl<I: Iterator<Item = Event>> Iterator for Excerpt<I> {
    type Item = Event;

    #[inline(always)]
    fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.queued.pop_front() {
                return Some(event);
            }
            let event = self.events.as_mut()?.next();
            match (event, event.as_ref().and_then(span_of)) {
                (Some(event), Some(span))
                    if self.has_begun && span.start >= self.window.start && span.end < self.window.end =>
                {
                    self.now = span.end;
                    if let Some(event) = self.track(event) {
                        return Some(event);
                    }
                }
                (Some(Event::Record(_) | Event::Number(_)), _) if self.shows_details => return event,
                (Some(Event::Record(_) | Event::Number(_)), _) => {}
                _ => self.at_edge(event),
            }
        }
    }
}

#[inline(always)]
fn span_of(event: &Event) -> Option<Range<u64>> {
    match *event {
        Event::Polls { fold, .. } => Some(fold.start..fold.end),
        Event::Overlapping { start, ticks, .. } => Some(start..ticks),
        Event::Enter { ticks, .. }
        | Event::Leave { ticks, .. }
        | Event::Unranged { ticks, .. }
        | Event::Mark { ticks, .. }
        | Event::Counter { ticks, .. }
        | Event::Paused { ticks, .. } => Some(ticks..ticks),
        Event::Record(_) | Event::Number(_) | Event::Gap => None,
    }
}
