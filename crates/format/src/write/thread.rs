//! Records the events of one thread. In the steady state it takes no lock and allocates nothing.

use rustc_hash::FxHashMap;

use super::memory::{Block, Cell};
use super::process::ProcessWriter;
use super::rows::{Place, RowId, Rows};
use crate::block::{Head, peer, polls, row, sizes, waits};
use crate::definitions::{NameId, SiteId};
use crate::event::{Fold, Record, RecordKind, Value};
use crate::ranks::Ranks;
use crate::trace::encode::Encoder;
use crate::trace::extra;

/// A fold that is running, and what its row has been given of it.
#[derive(Clone, Copy)]
struct Polling {
    cell: Cell,
    site: SiteId,
    calls: u64,
    ticks: u64,
}

pub struct ThreadWriter {
    rows: Rows,
    encoder: Option<Encoder>,
    polling: Vec<Polling>,
    waits: Block,
    sizes: FxHashMap<u64, Cell>,
    /// By world rank.
    peers: Vec<Option<Cell>>,
    chunks: u32,
    number: u16,
    process: ProcessWriter,
}

impl ThreadWriter {
    pub(super) fn new(process: ProcessWriter, number: u16) -> Option<Self> {
        let waits = process.lock().allocate(Head::new(waits::KIND, number, waits::UNITS), 0)?;
        let rows = Rows::new(process.lock().allocate(Head::new(0, number, 1), 0)?.first_unit());
        let (sizes, peers) = Default::default();
        let mut writer =
            Self { rows, encoder: None, polling: Vec::new(), waits, sizes, peers, chunks: 0, number, process };
        writer.resume();
        Some(writer)
    }

    pub fn number(&self) -> u32 {
        self.number.into()
    }

    /// Writes out the trace and gives up its buffer, as the thread ends.
    pub fn retire(&mut self) {
        if let Some(encoder) = self.encoder.take() {
            self.chunks += u32::from(!encoder.is_empty());
            self.process.lock().flush(encoder.buffer());
        }
    }

    /// Lets a retired writer serve another thread.
    pub fn resume(&mut self) {
        self.encoder = self.process.lock().trace_buffer(self.number, self.chunks).map(Encoder::new);
    }

    #[cold]
    fn next_chunk(&mut self) {
        self.retire();
        self.resume();
    }

    /// The encoder, with room for one event. None unless a trace is being written.
    #[inline(always)]
    fn trace(&mut self) -> Option<&mut Encoder> {
        if self.encoder.as_ref()?.is_full() {
            self.next_chunk();
        }
        self.encoder.as_mut()
    }

    /// The row of a site under the innermost open range.
    #[inline]
    pub fn row(&mut self, site: SiteId) -> RowId {
        self.rows.of_site(&self.process, self.number, site, 0)
    }

    /// The row that was remembered for this place under the innermost open range.
    #[inline(always)]
    pub fn find_row(&mut self, place: Place) -> Option<RowId> {
        self.rows.find(place)
    }

    pub fn remember_row(&mut self, place: Place, row: RowId) {
        self.rows.remember(place, row);
    }

    #[inline]
    pub fn enter(&mut self, site: SiteId, ticks: u64) {
        let row = self.row(site);
        self.enter_row(row, ticks);
    }

    #[inline(always)]
    pub fn enter_row(&mut self, row: RowId, ticks: u64) {
        let site = self.rows.enter(row, ticks);
        if let Some(encoder) = self.trace() {
            encoder.enter(site, ticks);
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, ticks: u64) {
        self.rows.leave(ticks);
        if let Some(encoder) = self.trace() {
            encoder.leave(ticks);
        }
    }

    /// Says that the range just entered goes on from an earlier piece, so that it is counted once.
    pub fn continued(&mut self) {
        let cell = self.rows.current().1.cell;
        cell.set(row::CALLS, cell.get(row::CALLS).saturating_sub(1));
    }

    /// A record of a call that has no range. Only the trace takes it.
    pub fn unranged(&mut self, name: NameId, ticks: u64, record: &Record) {
        self.extra(extra::UNRANGED, Some(ticks), &[name.0.into()]);
        if let Some(encoder) = self.trace() {
            encoder.record(record);
        }
    }

    /// A record of the innermost open range.
    #[inline(always)]
    pub fn record(&mut self, record: &Record) {
        use RecordKind::{Collective, File, Receive, Remote, Send};
        if matches!(record.kind, Send | Receive | Collective | Remote | File) {
            self.book(record);
        }
        if let Some(encoder) = self.trace() {
            encoder.record(record);
        }
    }

    #[inline(always)]
    fn book(&mut self, record: &Record) -> Option<()> {
        let (size, is_file) = (record.sent | record.received, record.kind == RecordKind::File);
        let cell = match self.rows.current().1.sizes {
            // This holds just where the two have the same highest bit, or none.
            (last, Some(cell)) if size ^ last <= size & last && !is_file => cell,
            _ => self.size_cell(size, is_file)?,
        };
        cell.add(sizes::SENT, record.sent);
        cell.add(sizes::RECEIVED, record.received);
        cell.add(sizes::COUNT, 1);
        if record.kind == RecordKind::Send {
            let rank = record.peer as u32 as usize;
            let cell = self.peers.get(rank).copied().flatten().or_else(|| self.add_peer(rank))?;
            cell.add(peer::BYTES, record.sent);
            cell.add(peer::MESSAGES, 1);
        }
        Some(())
    }

    fn cell(&self, kind: u8, key: u64) -> Option<Cell> {
        self.process.lock().allocate(Head::new(kind, self.number, 1), key).map(Block::first_unit)
    }

    #[cold]
    #[inline(never)]
    fn size_cell(&mut self, size: u64, is_file: bool) -> Option<Cell> {
        let current = Some(self.rows.current().0.0).filter(|&current| current != 0)?;
        let bits = u64::from(u64::BITS - size.leading_zeros());
        let key = u64::from(current) << 8 | bits | if is_file { sizes::FILE } else { 0 };
        let cell = self.sizes.get(&key).copied().or_else(|| {
            let cell = self.cell(sizes::KIND, key)?;
            Some(*self.sizes.entry(key).or_insert(cell))
        });
        self.rows.current().1.sizes = (size, cell.filter(|_| !is_file));
        cell
    }

    #[cold]
    fn add_peer(&mut self, rank: usize) -> Option<Cell> {
        if rank >= Ranks::LIMIT {
            return None;
        }
        self.peers.resize(self.peers.len().max(rank + 1), None);
        self.peers[rank] = self.cell(peer::KIND, rank as u64);
        self.peers[rank]
    }

    /// Says what the innermost open call waits for. A peer below -1 is -2 less a rank in the communicator.
    pub fn awaits(&mut self, records: &[Record]) {
        let (unit, slots) = (self.waits.first_unit(), (waits::ENTRIES..self.waits.words().len()).step_by(2));
        unit.publish(waits::SINCE, 0);
        for (record, index) in records.iter().zip(slots) {
            self.waits.set(index, record.comm << 8 | record.kind as u64);
            self.waits.set(index + 1, (record.peer as u64) << 32 | u64::from(record.tag as u32));
        }
        unit.set(waits::COUNT, records.len() as u64);
        unit.publish(waits::SINCE, self.rows.current().1.cell.get(row::LAST) & !row::OPEN);
    }

    /// How many folds are running. They are numbered from 0 as they begin, and end together.
    #[inline(always)]
    pub fn folds(&self) -> usize {
        self.polling.len()
    }

    pub fn begin_fold(&mut self, row: RowId, start: u64) {
        let cell = self.rows.node(row).polls.or_else(|| self.cell(polls::KIND, row.0.into()));
        self.rows.node(row).polls = cell;
        let cell = cell.unwrap_or(self.rows.root().cell);
        cell.set(polls::SINCE, start);
        self.polling.push(Polling { cell, site: self.rows.node(row).site, calls: 0, ticks: 0 });
    }

    /// Counts one more poll of a running fold.
    #[inline(always)]
    pub fn polled(&mut self, fold: usize, ticks: u64) {
        if let Some(polling) = self.polling.get_mut(fold) {
            polling.calls += 1;
            let cell = polling.cell;
            cell.add(polls::CALLS, 1);
            cell.set(polls::LAST, ticks);
        }
    }

    /// Replaces the estimate of the time inside a running fold's polls.
    pub fn estimate_fold(&mut self, fold: usize, ticks: u64) {
        if let Some(polling) = self.polling.get_mut(fold) {
            polling.cell.add(polls::TICKS, ticks.wrapping_sub(std::mem::replace(&mut polling.ticks, ticks)));
        }
    }

    /// Ends the running folds with their final figures.
    pub fn end_folds(&mut self, folds: impl IntoIterator<Item = Fold>) {
        for (index, fold) in (0..self.polling.len()).zip(folds) {
            self.estimate_fold(index, fold.ticks);
            let (Polling { cell, site, calls, .. }, span) = (self.polling[index], fold.end.wrapping_sub(fold.start));
            cell.add(polls::CALLS, fold.calls.wrapping_sub(calls));
            cell.add(polls::SPAN, span);
            cell.set(polls::LAST, fold.end);
            cell.set(polls::SINCE, 0);
            self.extra(extra::POLLS, Some(fold.end), &[site.0.into(), span, fold.calls, fold.ticks]);
        }
        self.polling.clear();
    }

    /// A whole fold at once.
    pub fn polls(&mut self, site: SiteId, fold: &Fold) {
        let row = self.row(site);
        self.begin_fold(row, fold.start);
        self.end_folds([*fold]);
    }

    pub fn mark(&mut self, site: SiteId, ticks: u64) {
        self.book_unnested(site, row::MARK, ticks, ticks);
        self.extra(extra::MARK, Some(ticks), &[site.0.into()]);
    }

    pub fn overlapping(&mut self, site: SiteId, start: u64, end: u64) {
        self.book_unnested(site, row::OVERLAPPING, start, end);
        self.extra(extra::OVERLAPPING, Some(end), &[site.0.into(), end.wrapping_sub(start)]);
    }

    fn book_unnested(&mut self, site: SiteId, flags: u8, start: u64, end: u64) {
        let row = self.rows.of_site(&self.process, self.number, site, flags);
        self.rows.node(row).book(start, end);
    }

    pub fn counter(&mut self, name: NameId, ticks: u64, value: Value) {
        self.process.lock().count(name, ticks, value);
        let (is_float, bits) = value.to_bits();
        self.extra(extra::COUNTER, Some(ticks), &[name.0.into(), is_float.into(), bits]);
    }

    /// The user's number for the event just before.
    pub fn number_of_event(&mut self, value: Value) {
        let (is_float, bits) = value.to_bits();
        self.extra(extra::NUMBER, None, &[is_float.into(), bits]);
    }

    pub fn paused(&mut self, paused: bool, ticks: u64) {
        self.extra(extra::PAUSED, Some(ticks), &[paused.into()]);
    }

    fn extra(&mut self, tag: u64, ticks: Option<u64>, numbers: &[u64]) {
        if let Some(encoder) = self.trace() {
            encoder.extra(tag, ticks, numbers);
        }
    }
}
