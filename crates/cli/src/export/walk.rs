//! Hands the events of one thread to a format: within the window, in aligned time, and each range with its details.

use mpinvtx_format::{Event, NameId, Record, SiteId, Value};

use super::Source;
use crate::excerpt::Excerpt;
use crate::progress::Progress;
use crate::replay::Time;

/// How many ranges pass between two looks at the progress bar.
const STRIDE: u64 = 1 << 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// [`Writer::enter`] has told of its start.
    Nested,
    /// Failed polls, and the estimated time inside them. The folds of one loop overlap, and end together.
    Polls {
        calls: u64,
        estimate: Time,
    },
    Mark,
    Overlapping,
}

#[derive(Clone, Copy)]
pub struct Range {
    pub shape: Shape,
    /// An index into the labels.
    pub label: u32,
    pub start: Time,
    pub end: Time,
    /// How many ranges lie around it.
    pub depth: u32,
    pub number: Option<Value>,
}

pub trait Writer {
    fn enter(&mut self, _label: u32, _time: Time) -> anyhow::Result<()> {
        Ok(())
    }

    /// A range has ended.
    fn range(&mut self, range: &Range, records: &[Record]) -> anyhow::Result<()>;

    fn counter(&mut self, name: NameId, time: Time, value: f64) -> anyhow::Result<()>;

    /// A record of a call that was excluded or paused.
    fn unranged(&mut self, _name: NameId, _time: Time, _record: &Record) -> anyhow::Result<()> {
        Ok(())
    }

    fn paused(&mut self, _is_paused: bool, _time: Time) -> anyhow::Result<()> {
        Ok(())
    }
}

/// Nested ranges, folds and marks never go back in time.
pub fn walk(
    source: &Source,
    (lane, thread): (usize, usize),
    progress: Option<&Progress>,
    writer: &mut impl Writer,
) -> anyhow::Result<()> {
    let (process, timebase, span) = (&source.job.processes[lane], source.timebases[lane], source.span());
    let label = |site: SiteId| source.labels.numbers[lane].get(site.0 as usize).copied().unwrap_or(0);
    let time = |ticks| timebase.time(ticks).clamp(span.start, span.end);
    let ticks = |time: Option<Time>, otherwise| time.map_or(otherwise, |time| timebase.ticks(time));
    let window = ticks(source.window.from, 0)..ticks(source.window.to, u64::MAX);
    // The open ranges, and where their records begin.
    let (mut open, mut records) = (Vec::<(Range, usize)>::new(), Vec::new());
    // An event that is held back, as the next may be its number or its record.
    let (mut held, mut unranged) = (None::<Range>, None);
    let (mut now, mut ranges) = (span.start, 0);
    for event in Excerpt::new(process.events(thread), window, process.last_ticks()) {
        if let Event::Number(number) = event {
            held.as_mut()
                .or(open.last_mut().map(|(range, _)| range))
                .into_iter()
                .for_each(|it| it.number = Some(number));
            continue;
        }
        if let Some(range) = held.take() {
            writer.range(&range, &[])?;
        }
        let depth = open.len() as u32;
        let range = |shape, site, start, end| Range { shape, label: label(site), start, end, depth, number: None };
        match event {
            Event::Enter { site, ticks } => {
                now = now.max(time(ticks));
                open.push((range(Shape::Nested, site, now, now), records.len()));
                writer.enter(label(site), now)?;
            }
            Event::Record(record) => match unranged.take() {
                Some((name, time)) => writer.unranged(name, time, &record)?,
                None => records.extend((depth > 0).then_some(record)),
            },
            Event::Leave { ticks, .. } => {
                let Some((range, first)) = open.pop() else { continue };
                now = now.max(time(ticks));
                writer.range(&Range { end: now, ..range }, &records[first..])?;
                records.truncate(first);
                ranges += 1;
                if ranges % STRIDE == 0 {
                    progress.inspect(|progress| progress.add(STRIDE));
                }
            }
            Event::Polls { site, fold } => {
                let start = now.max(time(fold.start));
                let shape = Shape::Polls { calls: fold.calls, estimate: timebase.duration(fold.ticks) };
                writer.range(&range(shape, site, start, start.max(time(fold.end))), &[])?;
            }
            Event::Mark { site, ticks } => {
                now = now.max(time(ticks));
                held = Some(range(Shape::Mark, site, now, now));
            }
            Event::Overlapping { site, start, ticks } => {
                held = Some(Range { depth: 0, ..range(Shape::Overlapping, site, time(start), time(ticks.max(start))) });
            }
            Event::Unranged { name, ticks } => unranged = Some((name, time(ticks))),
            Event::Counter { name, ticks, value } => writer.counter(name, time(ticks), value.as_f64())?,
            Event::Paused { paused, ticks } => writer.paused(paused, time(ticks))?,
            Event::Gap => eprintln!("mpinvtx: rank {}: a damaged part of the trace is left out", process.rank()),
            Event::Number(_) => {}
        }
    }
    progress.inspect(|progress| progress.add(ranges % STRIDE));
    held.map_or(Ok(()), |range| writer.range(&range, &[]))
}

/// The bytes that a call sent and received, or wrote and read, as the report books them.
#[inline]
pub fn booked_bytes(records: &[Record]) -> (u64, u64) {
    use mpinvtx_format::RecordKind::{Collective, File, Receive, Remote, Send};
    let booked = records.iter().filter(|record| matches!(record.kind, Send | Receive | Collective | Remote | File));
    booked.fold((0, 0), |(sent, received), it| (it.sent.saturating_add(sent), it.received.saturating_add(received)))
}
