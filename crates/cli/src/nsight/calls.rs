//! What a range's name and payload say of an MPI call.
//!
//! The payload's `bytes` is the larger of what was sent and received, so that the other side may be unknown.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use mpinvtx_format::{Group, NO_PEER, Record, RecordKind};
use serde::Deserialize;

use super::database::{Encoded, Schema};

/// The analysis matches nothing on `MPI_COMM_SELF`.
const UNMATCHED_COMM: u64 = 1;

/// A line of the library's table of functions.
pub struct Function {
    pub name: String,
    pub group: Group,
    shape: &'static str,
    is_blocking: bool,
    pub is_persistent: bool,
}

pub fn function(name: &str) -> Option<&'static Function> {
    static FUNCTIONS: LazyLock<HashMap<String, Function>> = LazyLock::new(|| {
        use Group::*;
        let groups = [Init, P2p, Wait, Collective, Rma, Io, Comm, Spawn, Local];
        let (mut group, mut functions) = (Other, HashMap::new());
        for line in include_str!("../../../../src/mpi/api.txt").lines().filter(|line| !line.starts_with('#')) {
            let words: Vec<&str> = line.split_whitespace().collect();
            if let Some(heading) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                group = groups.into_iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(heading)).unwrap_or(Other);
            } else if let Some(name) = words.first().map(|name| format!("MPI_{name}")) {
                let (shape, is_persistent) = (words.get(2).copied().unwrap_or(""), words.contains(&"persistent"));
                let is_blocking = !is_persistent && !words.contains(&"request");
                functions.insert(name.clone(), Function { name, group, shape, is_blocking, is_persistent });
            }
        }
        functions
    });
    FUNCTIONS.get(name.strip_suffix("_c").unwrap_or(name))
}

#[derive(Default, Deserialize)]
pub struct Payload {
    pub bytes: Option<i64>,
    pub peer: Option<i64>,
    root: Option<i64>,
    comm: Option<i64>,
    /// The failed polls in a fold.
    pub calls: Option<u64>,
}

impl Payload {
    /// A blob starts with four words: its domain, its schema, and the size and place of its data.
    pub fn decode(encoded: Encoded, schemas: &BTreeMap<u64, Schema>) -> Option<Self> {
        let blob = match encoded {
            Encoded::Json(text) => return serde_json::from_str(text).ok(),
            Encoded::Blob(blob) => blob,
        };
        let [_, schema, _, place] = blob.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
        let schema = schemas.get(&schema)?;
        let data = blob.get(place as usize..)?.get(..schema.last().map_or(0, |(_, place)| place.end))?;
        let field = |name| {
            let (_, place) = schema.iter().find(|entry| entry.0 == name)?;
            Some(data[place.clone()].iter().rfold(0, |value, &byte| value << 8 | i64::from(byte)))
        };
        let [bytes, peer, root, comm, calls] = ["bytes", "peer", "root", "comm", "calls"].map(field);
        Some(Self { bytes, peer, root, comm, calls: calls.map(i64::unsigned_abs) })
    }
}

/// How much of the payload's bytes went one way.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Nothing,
    All,
    Unknown,
}

impl Function {
    pub fn is_send(&self) -> bool {
        self.shape == "send"
    }

    pub fn is_poll(&self) -> bool {
        self.shape.starts_with("test") || self.shape.starts_with("try_") || self.shape == "poll"
    }

    pub fn starts_mpi(&self) -> bool {
        matches!(self.shape, "init" | "session_init")
    }

    pub fn ends_mpi(&self) -> bool {
        matches!(self.shape, "finalize" | "session_finalize")
    }

    /// Whether later starts, waits and collectives may mean something else than usual.
    fn blurs(&self) -> bool {
        let makes_intercommunicator = self.group == Group::Spawn || self.name.starts_with("MPI_Intercomm_create");
        let is_late_read = self.shape == "read" && !self.is_blocking;
        makes_intercommunicator || is_late_read || self.is_persistent && self.group == Group::Collective
    }

    /// What was sent, and what received. None where it moves nothing.
    fn transfer(&self, is_root: bool) -> Option<(RecordKind, [Side; 2])> {
        use {RecordKind::*, Side::*};
        Some(match (self.shape, is_root) {
            _ if self.is_persistent => return None,
            ("send" | "start" | "start_all", _) => (Send, [All, Nothing]),
            ("receive" | "receive_matched", _) if self.is_blocking => (Receive, [Nothing, All]),
            (shape, _) if self.group == Group::Wait && shape != "poll" => (Receive, [Nothing, All]),
            ("free_request", _) => (Receive, [Nothing, All]),
            ("exchange" | "exchange_in_place", _) => (Receive, [Unknown, Unknown]),
            ("barrier", _) => return None,
            ("bcast", true) | ("reduce" | "gather" | "gatherv", false) => (Collective, [All, Nothing]),
            ("bcast" | "scatter" | "scatterv", false) => (Collective, [Nothing, All]),
            ("reduce" | "allreduce" | "alltoall", _) => (Collective, [All, All]),
            ("gather" | "gatherv" | "allgather" | "allgatherv", _) => (Collective, [Unknown, All]),
            ("scatter" | "scatterv" | "exscan" | "reduce_scatter" | "reduce_scatter_block", _) => {
                (Collective, [All, Unknown])
            }
            _ if self.group == Group::Collective => (Collective, [Unknown, Unknown]),
            ("put", _) => (Remote, [All, Nothing]),
            ("get", _) => (Remote, [Nothing, All]),
            ("get_accumulate" | "fetch_and_op" | "compare_and_swap", _) => (Remote, [Unknown, Unknown]),
            ("write", _) => (File, [All, Nothing]),
            ("read" | "read_end", _) => (File, [Nothing, All]),
            _ => return None,
        })
    }

    fn has_several_messages(&self) -> bool {
        matches!(self.shape, "start_all" | "waitall" | "waitsome" | "testall" | "testsome")
            || self.shape.starts_with("exchange")
    }
}

/// The functions of which a report says too little.
#[derive(Default)]
pub struct Gaps {
    pub sent: BTreeSet<&'static str>,
    pub received: BTreeSet<&'static str>,
    /// The sizes of their single messages are unknown.
    pub sizes: BTreeSet<&'static str>,
    /// They send to ranks that they do not name.
    pub destinations: BTreeSet<&'static str>,
}

/// Turns the calls of one rank into records.
pub struct Bookkeeper {
    pub rank: u32,
    /// Whether it has every collective from the start, so that the n-th is the n-th of the other ranks.
    pub keeps_order: bool,
    pub is_blurred: bool,
    pub gaps: Gaps,
}

impl Bookkeeper {
    /// For a call whose payload is not in the report.
    pub fn add_unknown(&mut self, function: &'static Function) {
        for (kind, sides) in [false, true].into_iter().filter_map(|is_root| function.transfer(is_root)) {
            self.add_gaps(function, sides.map(|side| if side == Side::Nothing { side } else { Side::Unknown }));
            self.gaps.sizes.extend((kind != RecordKind::File).then_some(function.name.as_str()));
            if kind == RecordKind::Send || function.shape.starts_with("exchange") {
                self.gaps.destinations.insert(&function.name);
            }
        }
    }

    fn add_gaps(&mut self, function: &'static Function, sides: [Side; 2]) {
        for (side, names) in sides.into_iter().zip([&mut self.gaps.sent, &mut self.gaps.received]) {
            names.extend((side == Side::Unknown).then_some(function.name.as_str()));
        }
    }

    pub fn record(&mut self, function: &'static Function, payload: &Payload) -> Option<Record> {
        self.is_blurred |= function.blurs();
        let is_matched = self.keeps_order && !self.is_blurred && function.is_blocking;
        let comm = payload.comm.filter(|_| is_matched).map_or(UNMATCHED_COMM, |comm| comm as u64);
        let record = Record { comm, peer: NO_PEER, tag: NO_PEER, ..Record::default() };
        if function.shape == "barrier" {
            return Some(Record { kind: RecordKind::Barrier, ..record });
        }
        let bytes = u64::try_from(payload.bytes?).ok()?;
        let (kind, mut sides) = function.transfer(payload.root == Some(self.rank.into()))?;
        if self.is_blurred
            && (matches!(function.group, Group::Wait | Group::Collective)
                || matches!(function.shape, "start" | "start_all" | "free_request"))
        {
            sides = [Side::Unknown; 2];
        }
        self.add_gaps(function, sides);
        // A receive names no peer: without the requests, a message could be matched to the wrong send.
        let peer = match kind {
            RecordKind::Send if !function.has_several_messages() => payload.peer,
            RecordKind::Collective => payload.root,
            _ => None,
        };
        if kind == RecordKind::Send && peer.is_none() || function.shape.starts_with("exchange") {
            self.gaps.destinations.insert(&function.name);
        }
        self.gaps.sizes.extend(function.has_several_messages().then_some(function.name.as_str()));
        let [sent, received] = sides.map(|side| if side == Side::Nothing { 0 } else { bytes });
        let peer = peer.and_then(|peer| peer.try_into().ok()).unwrap_or(NO_PEER);
        Some(Record { kind, peer, sent, received, ..record })
    }
}
