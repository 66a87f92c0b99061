//! The events of all threads of a process as one stream, in the order in which their calls began.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use mpinvtx_format::Event;
use mpinvtx_format::read::{Events, Process};

/// A call's records and its leave follow its enter at once, so that they may lie ahead of other threads' events.
pub struct Merged<'a> {
    /// The thread that is being read, and its events.
    thread: usize,
    events: Events<'a>,
    /// The other threads that have events left, by the time of the one that each holds back.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    parked: Vec<Option<(Event, Events<'a>)>>,
}

impl<'a> Merged<'a> {
    pub fn new(process: &'a Process) -> Self {
        let thread = process.main_thread();
        let (queue, parked) = (BinaryHeap::new(), process.threads.iter().map(|_| None).collect());
        let mut merged = Self { thread, events: process.events(thread), queue, parked };
        for other in (0..process.threads.len()).filter(|&other| other != thread) {
            let mut events = process.events(other);
            if let Some(first) = events.next() {
                merged.park(other, first, events);
            }
        }
        merged
    }

    /// The thread of the latest event.
    #[inline(always)]
    pub fn thread(&self) -> usize {
        self.thread
    }

    fn park(&mut self, thread: usize, event: Event, events: Events<'a>) {
        self.queue.push(Reverse((begin(&event).unwrap_or(0), thread)));
        self.parked[thread] = Some((event, events));
    }

    #[inline(never)]
    fn earliest(&mut self, own: Option<Event>) -> Option<Event> {
        let &Reverse((ticks, other)) = self.queue.peek()?;
        if own.is_some_and(|event| begin(&event).is_none_or(|begin| begin <= ticks)) {
            return own;
        }
        self.queue.pop();
        let (event, events) = self.parked[other].take()?;
        let (thread, events) =
            (std::mem::replace(&mut self.thread, other), std::mem::replace(&mut self.events, events));
        if let Some(own) = own {
            self.park(thread, own, events);
        }
        Some(event)
    }
}

impl Iterator for Merged<'_> {
    type Item = Event;

    #[inline(always)]
    fn next(&mut self) -> Option<Event> {
        let event = self.events.next();
        if self.queue.is_empty() { event } else { self.earliest(event) }
    }
}

fn begin(event: &Event) -> Option<u64> {
    match *event {
        Event::Enter { ticks, .. } | Event::Unranged { ticks, .. } => Some(ticks),
        _ => None,
    }
}
