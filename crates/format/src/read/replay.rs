//! The profile stands at the end of a log. Where that is cut off, what is left of the trace gives it again.

use super::process::Process;
use super::profile::Profile;
use crate::definitions::{Name, Site};
use crate::event::Event;
use crate::write::{ProcessWriter, ThreadWriter};

pub(super) fn rebuild_profile(process: &mut Process) -> Option<()> {
    if process.trace_bytes() == 0 {
        return None;
    }
    let writer = ProcessWriter::in_memory(false).ok()?;
    // Lost definitions all look alike, so each is made distinct to keep its id.
    for (id, name) in process.names.iter().enumerate() {
        writer.name(Name::new(&id.to_string(), name.kind));
    }
    for (site, id) in process.sites.iter().zip(0..) {
        writer.site(Site { name: site.name, frames: Vec::new(), wrappers: id });
    }
    for thread in 0..process.threads.len() {
        replay(process.events(thread), &mut writer.thread()?);
    }
    let mut profile = Profile::default();
    writer.profile(|head, words| _ = profile.add(head, words));
    for (thread, rebuilt) in process.threads.iter_mut().zip(profile.threads) {
        let old = std::mem::replace(thread, rebuilt);
        (thread.name, thread.chunks) = (old.name, old.chunks);
    }
    process.counters = profile.counters;
    Some(())
}

fn replay(mut events: impl Iterator<Item = Event>, thread: &mut ThreadWriter) {
    while let Some(event) = events.next() {
        match event {
            Event::Enter { site, ticks } => thread.enter(site, ticks),
            Event::Record(record) => thread.record(&record),
            Event::Leave { ticks, .. } => thread.leave(ticks),
            Event::Polls { site, fold } => thread.polls(site, &fold),
            Event::Mark { site, ticks } => thread.mark(site, ticks),
            Event::Overlapping { site, start, ticks } => thread.overlapping(site, start, ticks),
            Event::Counter { name, ticks, value } => thread.counter(name, ticks, value),
            Event::Unranged { .. } => _ = events.next(),
            Event::Number(_) | Event::Paused { .. } => {}
            // What follows could not be put under the right ranges.
            Event::Gap => return,
        }
    }
}
