//! One thread's part of the recorder.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use mpinvtx_format::write::{Place, ProcessWriter, RowId, ThreadWriter};
use mpinvtx_format::{self as format, Communicator, NoteKind, RecordKind, Value};

use super::Recorder;
use super::sites::Sites;
use super::unwind::Registers;
use crate::event::{Caller, CommunicatorInfo, Fold, Kind, Name, Operation, Range, Record, Start, Ticks, now};
use crate::sinks::Sink;

/// Later threads take over the lanes of those that have ended, so that the profile does not grow with their number.
const OWN_LANES: u32 = 256;
/// How often a running fold's time is estimated, for a process that is killed in it.
const ESTIMATE_EVERY: u64 = 64;

static LANES: AtomicU32 = AtomicU32::new(0);
static IDLE_LANES: Mutex<Vec<Lane>> = Mutex::new(Vec::new());

/// A thread of the run folder.
struct Lane {
    writer: ThreadWriter,
    sites: Sites,
    recorder: &'static Recorder,
}

/// It gets its lane at its first event.
pub struct Row(Option<Lane>);

impl Row {
    pub fn new() -> Option<Self> {
        super::is_on().then_some(Self(None))
    }

    #[inline(always)]
    fn lane(&mut self) -> Option<&mut Lane> {
        if self.0.is_none() {
            self.take_lane();
        }
        self.0.as_mut()
    }

    #[cold]
    fn take_lane(&mut self) {
        self.0 = super::started().and_then(Lane::new);
    }

    /// Notes what the innermost open call waits for.
    pub fn awaits(&mut self, records: &[Record]) {
        let Some(lane) = &mut self.0 else { return };
        lane.writer.awaits(&records.iter().map(stored).collect::<Vec<_>>());
    }

    /// This thread's number in the run.
    pub fn number(&mut self) -> Option<u32> {
        Some(self.lane()?.writer.number())
    }
}

impl Drop for Row {
    fn drop(&mut self) {
        if let Some(mut lane) = self.0.take() {
            lane.writer.retire();
            IDLE_LANES.lock().unwrap_or_else(PoisonError::into_inner).push(lane);
        }
    }
}

impl Lane {
    fn new(recorder: &'static Recorder) -> Option<Self> {
        let may_reuse = LANES.fetch_add(1, Ordering::Relaxed) >= OWN_LANES;
        let idle = may_reuse.then(|| IDLE_LANES.lock().unwrap_or_else(PoisonError::into_inner).pop()).flatten();
        let Some(mut lane) = idle else {
            return Some(Self { writer: recorder.writer.thread()?, sites: Sites::default(), recorder });
        };
        recorder.writer.note(NoteKind::Other, &format!("past the first {OWN_LANES}, threads share their numbers"));
        lane.writer.resume();
        Some(lane)
    }

    /// Only an MPI call has a place. The call tree shows where any other range comes from.
    #[inline(always)]
    fn row(&mut self, range: &Range) -> RowId {
        let [_, address] = match range.name.kind {
            // SAFETY: a call has a caller, and sinks hear of it while it lasts.
            Kind::Mpi(_) => unsafe { range.caller.frame_record() },
            _ => [0; 2],
        };
        let place = Place { address: address as u64, name: range.name.id };
        let (name, caller) = (range.name, range.caller);
        self.writer.find_row(place).unwrap_or_else(|| self.row_by_site(name, caller, place))
    }

    #[inline(never)]
    fn row_by_site(&mut self, name: &'static Name, caller: Caller, place: Place) -> RowId {
        let (site, follows_from_place) = match place.address {
            0 => (self.recorder.placeless_site(name), true),
            // SAFETY: as in `row`.
            _ => unsafe {
                let ([frame_pointer, return_address], stack_pointer) = (caller.frame_record(), caller.stack_pointer());
                self.sites.find(self.recorder, name, Registers { return_address, stack_pointer, frame_pointer })
            },
        };
        let row = self.writer.row(site);
        if follows_from_place {
            self.writer.remember_row(place, row);
        }
        row
    }

    #[cold]
    #[inline(never)]
    fn begin_or_estimate(&mut self, index: usize, fold: &Fold, poll: &Range) {
        if index == self.writer.folds() {
            let row = self.row(poll);
            self.writer.begin_fold(row, fold.begin);
        }
        self.writer.estimate_fold(index, fold.estimated_ticks(poll.begin));
    }
}

#[inline(always)]
fn stored(record: &Record) -> format::Record {
    let kind = match record.operation {
        Operation::Send => RecordKind::Send,
        Operation::Post => RecordKind::Post,
        Operation::Receive => RecordKind::Receive,
        Operation::Probe => RecordKind::Probe,
        Operation::Collective => RecordKind::Collective,
        Operation::Barrier => RecordKind::Barrier,
        Operation::Remote => RecordKind::Remote,
        Operation::File => RecordKind::File,
        Operation::Sync => RecordKind::Sync,
        Operation::Done => RecordKind::Done,
        Operation::Cancelled => RecordKind::Cancelled,
    };
    let Record { comm, peer, tag, sent, received, request, .. } = *record;
    format::Record { kind, comm, peer, tag, sent, received, request }
}

impl Sink for Row {
    #[inline(always)]
    fn prepare(&mut self) {
        self.lane();
    }

    #[inline(always)]
    fn enter(&mut self, range: &Range, start: Start) {
        let Some(lane) = self.lane() else { return };
        let row = lane.row(range);
        lane.writer.enter_row(row, range.begin);
        if start == Start::Resumed {
            lane.writer.continued();
        }
        range.number.inspect(|&number| lane.writer.number_of_event(Value::Integer(number)));
    }

    #[inline(always)]
    fn record(&mut self, _: &'static Name, record: &Record) {
        let Some(lane) = &mut self.0 else { return };
        lane.writer.record(&stored(record));
    }

    #[inline(always)]
    fn leave(&mut self, _: &Range, end: Ticks) {
        let Some(lane) = &mut self.0 else { return };
        lane.writer.leave(end);
    }

    fn unranged(&mut self, name: &'static Name, record: &Record, time: Ticks) {
        let Some(lane) = self.lane() else { return };
        lane.writer.unranged(lane.recorder.name(name), time, &stored(record));
    }

    #[inline(always)]
    fn polled(&mut self, index: usize, fold: &Fold, poll: &Range) {
        let Some(lane) = self.lane() else { return };
        if fold.calls % ESTIMATE_EVERY == 1 {
            lane.begin_or_estimate(index, fold, poll);
        }
        lane.writer.polled(index, poll.begin);
    }

    fn folds_ended(&mut self, folds: &[Fold], end: Ticks) {
        let Some(lane) = &mut self.0 else { return };
        let stored =
            |fold: &Fold| format::Fold { start: fold.begin, end, calls: fold.calls, ticks: fold.estimated_ticks(end) };
        lane.writer.end_folds(folds.iter().map(stored));
    }

    fn communicator(&mut self, info: &CommunicatorInfo) {
        let CommunicatorInfo { id, rank, size, remote_size, leader } = *info;
        super::started().inspect(|it| it.writer.communicator(&Communicator { id, rank, size, remote_size, leader }));
    }

    fn mark(&mut self, name: &'static Name, number: Option<i64>, time: Ticks) {
        let Some(lane) = self.lane() else { return };
        lane.writer.mark(lane.recorder.placeless_site(name), time);
        number.inspect(|&number| lane.writer.number_of_event(Value::Integer(number)));
    }

    fn counter(&mut self, name: &'static Name, value: u64, time: Ticks) {
        let Some(lane) = self.lane() else { return };
        lane.writer.counter(lane.recorder.name(name), time, Value::Float(f64::from_bits(value)));
    }

    fn ended(&mut self, _: u64, range: &Range, end: Ticks) {
        let Some(lane) = self.lane() else { return };
        lane.writer.overlapping(lane.recorder.placeless_site(range.name), range.begin, end);
        range.number.inspect(|&number| lane.writer.number_of_event(Value::Integer(number)));
    }

    fn untimed(&mut self, name: &'static Name, calls: u64, _: Ticks) {
        super::started().inspect(|it| it.untimed(name, calls));
    }

    fn thread_named(&mut self, name: &CStr) {
        let Some(lane) = self.lane() else { return };
        lane.recorder.writer.thread_name(lane.writer.number(), &name.to_string_lossy());
    }

    fn pause_changed(&mut self, paused: bool, time: Ticks) {
        let Some(lane) = self.lane() else { return };
        lane.recorder.usage.pause_changed(paused, time);
        lane.recorder.writer.note(NoteKind::Paused, "recording was paused for a part of the run");
        lane.writer.paused(paused, time);
    }
}

/// The ticks that recording one call takes on this machine, from the best of a few short bursts into memory.
pub fn measure_cost(traced: bool) -> Option<u32> {
    const CALLS: u64 = 64;
    let process = ProcessWriter::in_memory(traced).ok()?;
    let (site, mut thread) = (process.site(format::Site::default()), process.thread()?);
    let burst = |_| {
        let start = now();
        for _ in 0..CALLS {
            thread.enter(site, now());
            thread.record(&format::Record::send(0, 0, 0, 8));
            thread.leave(now());
        }
        now().wrapping_sub(start) / CALLS
    };
    (0..8).map(burst).min()?.try_into().ok()
}
