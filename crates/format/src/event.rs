//! What happens on a thread.

use crate::definitions::{NameId, SiteId};
use crate::wire::wire_enum;

/// A peer or tag that does not apply, is a wildcard, or lies in another world. Any negative number means this.
pub const NO_PEER: i32 = -1;
/// The communicator of a record that has none.
pub const NO_COMM: u64 = u64::MAX;

wire_enum! {
    pub enum RecordKind {
        /// A message starts.
        Send = 1,
        /// A receive is posted, with the peer and tag that it asks for.
        Post = 2,
        /// A message has arrived.
        Receive = 3,
        Probe = 4,
        /// A collective that moves data starts. The peer is its root.
        Collective = 5,
        /// A one-sided operation, at its origin.
        Remote = 6,
        /// File bytes: `sent` were written and `received` were read.
        File = 7,
        /// A request has completed whose bytes were booked at its start. They are repeated here.
        Done = 8,
        /// A request was cancelled, or has failed.
        Cancelled = 9,
        /// A collective that moves no data starts: a barrier, or making a communicator, window or file.
        Barrier = 10,
        /// A call on a communicator or window that books nothing and needs no matching.
        Sync = 11,
    }
}

/// One thing that a call did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub kind: RecordKind,
    pub comm: u64,
    /// A world rank.
    pub peer: i32,
    pub tag: i32,
    pub sent: u64,
    pub received: u64,
    /// Joins a start to its completion, which may come on another thread; 0 in a blocking call.
    pub request: u64,
}

/// A run of failed polls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fold {
    pub start: u64,
    pub end: u64,
    pub calls: u64,
    /// The estimated time inside the polls. The program computes in the rest of the span.
    pub ticks: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Integer(i64),
    Float(f64),
}

impl Value {
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Whether it is a float, and its bits.
    pub(crate) fn to_bits(self) -> (bool, u64) {
        match self {
            Self::Integer(value) => (false, value as u64),
            Self::Float(value) => (true, value.to_bits()),
        }
    }

    pub(crate) fn from_bits(is_float: bool, bits: u64) -> Self {
        if is_float { Self::Float(f64::from_bits(bits)) } else { Self::Integer(bits as i64) }
    }
}

wire_enum! {
    /// A table of sums in the profile, for figures that belong to no range.
    pub enum Table {
        /// By name: calls of a function that were counted and not timed.
        UntimedCalls = 1,
        /// By [`Frame::key`](crate::Frame::key) of an instruction: samples, and the CPU nanoseconds that they stand for.
        Samples = 2,
        /// By the name of a file: calls, ticks, bytes, and those of the bytes that moved outside any call.
        FileReads = 3,
        FileWrites = 4,
        /// Under key 0: cycles and instructions, in user mode.
        Processor = 5,
    }
}

/// One step of a trace. Times are in ticks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Enter {
        site: SiteId,
        ticks: u64,
    },
    /// Belongs to the innermost open range, unless it follows `Unranged`.
    Record(Record),
    /// The next record is of a call that was excluded or paused. It serves for matching, and is not in the profile.
    Unranged {
        name: NameId,
        ticks: u64,
    },
    Leave {
        site: SiteId,
        start: u64,
        ticks: u64,
    },
    /// It comes when it ends. A loop that polls in several places gives folds whose spans overlap.
    Polls {
        site: SiteId,
        fold: Fold,
    },
    Mark {
        site: SiteId,
        ticks: u64,
    },
    /// A range that need not nest. It comes when it ends, on the thread that ends it.
    Overlapping {
        site: SiteId,
        start: u64,
        ticks: u64,
    },
    Counter {
        name: NameId,
        ticks: u64,
        value: Value,
    },
    /// The user's number, a step say, for the event just before it.
    Number(Value),
    /// Recording was paused, or resumed, for the whole process.
    Paused {
        paused: bool,
        ticks: u64,
    },
    /// Events are missing here, as the file is damaged. The ranges that were open get no leave.
    Gap,
}
