//! What a process says once: who it is, and the names and places that its events refer to.

use std::path::PathBuf;

use crate::ranks::Ranks;
use crate::wire::{wire_as, wire_enum, wire_struct};

macro_rules! ids {
    ($($name:ident),*) => {$(
        /// Counts from 0 within one process, and means nothing in another.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        wire_as!($name, u32, |id| id.0, |id| Some(Self(id)));
    )*};
}
ids!(NameId, SiteId, ModuleId);

/// Ids of each kind stay below this.
pub(crate) const ID_LIMIT: u32 = 1 << 22;

wire_struct! {
    /// A process, as it is known before MPI starts.
    pub struct Identity {
        /// The release of mpinvtx that recorded it.
        pub release: String,
        pub host: String,
        pub pid: u32,
        /// The executable. Its arguments are never stored.
        pub program: PathBuf,
        pub label: String,
        /// The same in all processes of one launch, or 0 where the launcher is unknown.
        pub job_key: u64,
        pub launcher_rank: Option<u32>,
        /// Processes with the same number read the same ticks at the same instant.
        pub clock: u64,
        /// Whether there is a trace beside the profile.
        pub traced: bool,
        /// Processors online on the host.
        pub host_cpus: u32,
        /// The recorder's cost for one call, measured in this process; 0 where it is unknown.
        pub ticks_per_call: u32,
    }
}

wire_struct! {
    /// A process's place in MPI.
    pub struct World {
        pub rank: u32,
        pub size: u32,
        /// Started by `MPI_Comm_spawn`.
        pub spawned: bool,
        pub library: String,
        /// The thread that initialised MPI.
        pub main_thread: u32,
        /// The processors that this thread may run on.
        pub affinity: Ranks,
    }
}

wire_enum! {
    /// When a snapshot was taken.
    pub enum Moment {
        Start = 1,
        /// The return of init.
        Init = 2,
        /// The entry of finalize.
        Finalize = 3,
        Exit = 4,
        /// Between the others, as a sign of life.
        Beat = 5,
    }
}

wire_struct! {
    /// The clocks and the resources used so far, at one instant.
    pub struct Snapshot {
        pub moment: Moment,
        pub ticks: u64,
        pub monotonic_ns: u64,
        /// Since 1970.
        pub wall_ns: u64,
        /// Of all threads.
        pub cpu_ns: u64,
        pub main_cpu_ns: u64,
        /// How long the main thread was ready to run and had no processor.
        pub main_delay_ns: Option<u64>,
        /// In bytes.
        pub peak_memory: u64,
        /// How long recording has been paused.
        pub paused_ticks: u64,
    }
}

wire_enum! {
    /// What a name stands for.
    pub enum Kind {
        Mpi = 1,
        /// A marker of ours, or an NVTX range of the application.
        Region = 2,
        Function = 3,
        Counter = 4,
        OpenMp = 5,
        /// A file operation outside MPI.
        Io = 6,
        /// The path of a file.
        File = 7,
    }
}

wire_enum! {
    /// The group of an MPI function.
    pub enum Group {
        Init = 1,
        P2p = 2,
        Wait = 3,
        Collective = 4,
        Rma = 5,
        Io = 6,
        Comm = 7,
        Spawn = 8,
        Local = 9,
    }
}

wire_struct! {
    pub struct Name {
        pub text: String,
        pub kind: Kind,
        pub group: Group,
    }
}

impl Name {
    pub fn new(text: &str, kind: Kind) -> Self {
        Self { text: text.into(), kind, group: Group::Other }
    }

    pub fn mpi(text: &str, group: Group) -> Self {
        Self { text: text.into(), kind: Kind::Mpi, group }
    }
}

wire_struct! {
    /// An executable or a shared library.
    pub struct Module {
        pub path: PathBuf,
        /// Empty where it has none; then only its size and time can show that it was rebuilt.
        pub build_id: Vec<u8>,
        pub file_size: u64,
        /// Since 1970.
        pub modified_ns: u64,
    }
}

wire_struct! {
    /// A return address: the call is the instruction before it.
    #[derive(Copy)]
    pub struct Frame {
        pub module: ModuleId,
        /// As the ELF file counts, without the load bias.
        pub address: u64,
    }
}

impl Frame {
    const ADDRESS_BITS: u32 = 42;
    /// For code that lies in no file.
    pub const NOWHERE: Self = Self { module: ModuleId(ID_LIMIT - 1), address: 0 };

    /// As one word, for a tally.
    pub fn key(self) -> u64 {
        (u64::from(self.module.0) << Self::ADDRESS_BITS) | (self.address % (1 << Self::ADDRESS_BITS))
    }

    pub fn from_key(key: u64) -> Self {
        Self { module: ModuleId((key >> Self::ADDRESS_BITS) as u32), address: key % (1 << Self::ADDRESS_BITS) }
    }
}

wire_struct! {
    /// A name, and the place from which it was called.
    pub struct Site {
        pub name: NameId,
        /// Innermost first. Empty where the place is unknown.
        pub frames: Vec<Frame>,
        /// How many of the first frames lie in wrappers. The frame after them is the call site.
        pub wrappers: u32,
    }
}

impl Site {
    /// The frame that names the code that matters.
    pub fn caller(&self) -> Option<Frame> {
        self.frames.get(self.wrappers as usize).or(self.frames.last()).copied()
    }
}

wire_struct! {
    /// One process's place in a communicator. The places of all ranks give its members.
    pub struct Communicator {
        /// The same on all members. 0 is the world and 1 is self, which need no definition.
        pub id: u64,
        pub rank: u32,
        pub size: u32,
        /// For an intercommunicator.
        pub remote_size: Option<u32>,
        /// The world rank of the local group's rank 0, which tells the two sides of an intercommunicator apart.
        pub leader: i32,
    }
}

wire_enum! {
    /// What a note means for the figures.
    pub enum NoteKind {
        /// Something was lost, so the run is not complete.
        Lost = 1,
        /// The trace ends early. The profile is whole.
        TraceEnded = 2,
        /// MPI calls that can wait were left out, so the time in MPI is unknown.
        Excluded = 3,
        /// Recording was paused at some time.
        Paused = 4,
        /// Only some ranks record. The text is their list, such as `0,4-7`.
        RankSelection = 5,
        /// This machine lacks a source, whose figures are unknown and not zero.
        MissingSource = 6,
        /// A table was full, so some figures are less detailed.
        Coarse = 7,
    }
}

wire_struct! {
    /// A sentence for the reader of the report.
    pub struct Note {
        pub kind: NoteKind,
        pub text: String,
    }
}
