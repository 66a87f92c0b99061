//! The names of ranges.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::sinks::Handles;

/// The groups of MPI functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Init,
    P2p,
    Wait,
    Collective,
    Rma,
    Io,
    Comm,
    Spawn,
    Local,
}

impl Group {
    /// In the order of the variants: each with its name in the settings, and its colour as RGB.
    pub const ALL: [(Self, &str, u32); 9] = [
        (Self::Init, "init", 0x7f7f7f),
        (Self::P2p, "p2p", 0x0072b2),
        (Self::Wait, "wait", 0xd55e00),
        (Self::Collective, "collective", 0xe69f00),
        (Self::Rma, "rma", 0xcc79a7),
        (Self::Io, "io", 0x009e73),
        (Self::Comm, "comm", 0x56b4e9),
        (Self::Spawn, "spawn", 0xf0e442),
        (Self::Local, "local", 0xbbbbbb),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(name)).map(|&(group, ..)| group)
    }

    pub fn colour(self) -> u32 {
        Self::ALL[self as usize].2
    }
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Mpi(Group),
    Marker,
    Function,
    OpenMp,
    /// A call on a file, outside MPI.
    Io,
}

/// Registered once, and kept for the life of the process.
pub struct Name {
    /// Dense, from 0.
    pub id: u32,
    pub text: &'static CStr,
    pub kind: Kind,
    /// RGB.
    pub colour: Option<u32>,
    /// A pop ends a marker of its own domain. Only a program's NVTX calls have another than 0.
    pub domain: u32,
    pub handles: Handles,
}

impl Name {
    /// Makes a new name each time: a source that meets a text again keeps its own table.
    pub fn register(text: CString, kind: Kind, colour: Option<u32>) -> &'static Self {
        Self::register_in(0, text, kind, colour)
    }

    pub fn register_in(domain: u32, text: CString, kind: Kind, colour: Option<u32>) -> &'static Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (id, text) = (COUNT.fetch_add(1, Ordering::Relaxed), Box::leak(text.into_boxed_c_str()));
        Box::leak(Box::new(Self { id, text, kind, colour, domain, handles: Handles::default() }))
    }
}
