//! What OTF2 calls the kinds of ranges, and the collectives.

use mpinvtx_format::{Group, Kind, Name, openmp};

use super::library::paradigms;

/// In the order of `OTF2_CollectiveOp`.
const COLLECTIVES: &str = "barrier bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv \
                           alltoallw allreduce reduce reduce_scatter scan exscan reduce_scatter_block";
const CREATE_HANDLE: u8 = 17;

/// `OTF2_RegionRole`
#[derive(Clone, Copy)]
enum Role {
    Function = 1,
    Code = 4,
    Parallel = 5,
    Barrier = 15,
    OneToAll = 23,
    AllToOne = 24,
    AllToAll = 25,
    OtherCollective = 26,
    FileIo = 27,
    PointToPoint = 28,
    Rma = 29,
}

#[derive(Clone, Copy)]
pub struct Collective {
    pub operation: u8,
    role: Role,
}

impl Collective {
    /// None for `MPI_Start`, as a trace does not say which operation a persistent request stands for.
    pub fn of(name: &Name) -> Option<Self> {
        if name.group == Group::Comm {
            return Some(Self { operation: CREATE_HANDLE, role: Role::OtherCollective });
        }
        let text = name.text.strip_prefix("MPI_").filter(|_| name.kind == Kind::Mpi)?.trim_start_matches('I');
        let among_neighbours = text.split_once("eighbor_").map(|(_, rest)| rest);
        let is_it = |known: &&str| known.eq_ignore_ascii_case(among_neighbours.unwrap_or(text));
        let (known, operation) = COLLECTIVES.split(' ').zip(0..).find(|(known, _)| is_it(known))?;
        let role = match known {
            _ if among_neighbours.is_some() => Role::OtherCollective,
            "barrier" => Role::Barrier,
            "bcast" | "scatter" | "scatterv" => Role::OneToAll,
            "reduce" | "gather" | "gatherv" => Role::AllToOne,
            "scan" | "exscan" => Role::OtherCollective,
            _ => Role::AllToAll,
        };
        Some(Self { operation, role })
    }

    pub fn has_root(self) -> bool {
        matches!(self.role, Role::OneToAll | Role::AllToOne)
    }
}

pub fn role_and_paradigm(name: &Name) -> (u8, u8) {
    let (role, paradigm) = match (name.kind, name.group) {
        (Kind::Mpi, Group::P2p) => (Role::PointToPoint, paradigms::MPI),
        (Kind::Mpi, Group::Rma) => (Role::Rma, paradigms::MPI),
        (Kind::Mpi, Group::Io) => (Role::FileIo, paradigms::MPI),
        (Kind::Mpi, Group::Collective) => (Collective::of(name).map_or(Role::Function, |it| it.role), paradigms::MPI),
        (Kind::Mpi, _) => (Role::Function, paradigms::MPI),
        (Kind::OpenMp, _) if name.text == openmp::BARRIER => (Role::Barrier, paradigms::OPENMP),
        (Kind::OpenMp, _) if name.text.starts_with(openmp::PARALLEL) => (Role::Parallel, paradigms::OPENMP),
        // A thread's work is the user's code, and must not count as the runtime's time.
        (Kind::Function | Kind::OpenMp, _) => (Role::Function, paradigms::COMPILER),
        (Kind::Io, _) => (Role::FileIo, paradigms::NONE),
        _ => (Role::Code, paradigms::USER),
    };
    (role as u8, paradigm)
}

/// `OTF2_RmaAtomicType`, for the one-sided calls that are neither a put nor a get.
pub fn atomic_type(name: &Name) -> Option<u8> {
    match name.text.as_str() {
        "MPI_Accumulate" | "MPI_Raccumulate" => Some(0),
        "MPI_Compare_and_swap" => Some(3),
        "MPI_Get_accumulate" | "MPI_Rget_accumulate" | "MPI_Fetch_and_op" => Some(7),
        _ => None,
    }
}
