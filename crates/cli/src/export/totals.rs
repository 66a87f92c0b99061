//! The figures of a process that have no time: samples, file traffic by name, and calls that were only counted.

use std::collections::BTreeMap;

use mpinvtx_format::{Frame, NameId, Table};

use super::Source;
use crate::replay::Time;

/// The kind of figure, the function or file, and for samples the place in it.
pub type Key = (&'static str, String, Option<String>);

#[derive(Default)]
pub struct Total {
    pub count: u64,
    pub nanoseconds: Time,
    pub bytes: u64,
}

/// They cover the whole run, so a window has none.
pub fn totals(source: &Source, lane: usize, by_place: bool) -> BTreeMap<Key, Total> {
    let (process, mut totals) = (&source.job.processes[lane], BTreeMap::<Key, Total>::new());
    for tally in process.tallies.iter().filter(|_| source.window.is_whole()) {
        let [count, time, bytes, ..] = tally.values;
        let named = |kind| (kind, process.name(NameId(tally.key as u32)).text.clone(), None);
        let (key, nanoseconds, bytes) = match tally.table {
            Table::UntimedCalls => (named("untimed_calls"), 0, 0),
            Table::FileReads => (named("file_reads"), source.timebases[lane].duration(time), bytes),
            Table::FileWrites => (named("file_writes"), source.timebases[lane].duration(time), bytes),
            Table::Samples => {
                let frame = Frame::from_key(tally.key);
                // Symbols are looked up just before a return address, and this is the instruction's own.
                let places = source.symbols.inlined(process, Frame { address: frame.address + 1, ..frame });
                let function = places.last().and_then(|place| place.caller.clone().or(place.module.clone()));
                let place = by_place.then(|| places[0].to_string());
                (("samples", function.unwrap_or("(unknown)".into()), place), time as Time, 0)
            }
            _ => continue,
        };
        let total = totals.entry(key).or_default();
        total.count = total.count.saturating_add(count);
        total.nanoseconds = total.nanoseconds.saturating_add(nanoseconds);
        total.bytes = total.bytes.saturating_add(bytes);
    }
    totals
}

impl Total {
    /// The figures that apply, with their names.
    pub fn figures(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let all = [("count", self.count), ("ns", self.nanoseconds as u64), ("bytes", self.bytes)];
        all.into_iter().filter(|&(_, value)| value > 0)
    }
}
