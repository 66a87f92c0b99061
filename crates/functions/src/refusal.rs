//! Why a function is left alone.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    TooShort,
    NoSize,
    JumpedInto,
    LoopsToEntry,
    Unmovable,
    Fragment,
    NotCalled,
    Indirect,
    Runtime,
    Mpi,
    Go,
    Allocator,
    Processor,
    // The rest show only in a running process.
    Unbound,
    Changed,
    Busy,
    NoRoom,
    Protected,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooShort => "too short for a 5-byte jump",
            Self::NoSize => "its symbol gives no size",
            Self::JumpedInto => "other code jumps into its first 5 bytes",
            Self::LoopsToEntry => "it loops back to its first instruction",
            Self::Unmovable => "its first instructions cannot be moved",
            Self::Fragment => "a cold fragment of another function",
            Self::NotCalled => "it is not entered and left by an ordinary call",
            Self::Indirect => "its code is picked at load time",
            Self::Runtime => "part of MPI or of the run-time system",
            Self::Mpi => "already traced as an MPI call",
            Self::Go => "Go's stacks allow no foreign frame",
            Self::Allocator => "its file holds a memory allocator, so it must be named with no wildcard",
            Self::Processor => "only x86-64 code can be traced",
            Self::Unbound => "its import slot is taken, or leads to no certain function",
            Self::Changed => "its code in memory differs from the file",
            Self::Busy => "another thread may be inside it",
            Self::NoRoom => "no free memory within reach of it",
            Self::Protected => "the system forbids changes to its code",
        })
    }
}
