//! What an MPI call did, free of MPI's handles.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A message has been sent, or with a request, started.
    Send,
    /// A receive has taken its place in the matching order. `Receive` follows with the same request.
    Post,
    /// A message has arrived, with its true peer, tag and size.
    Receive,
    /// A probe has seen a message. It books nothing.
    Probe,
    /// A collective that moves data. `peer` is the root.
    Collective,
    /// A collective that moves none: a barrier, or making a communicator, window or file.
    Barrier,
    /// A put, get or accumulate, at the origin.
    Remote,
    /// Bytes written (`sent`) or read (`received`).
    File,
    /// A call on a communicator or window that books nothing and needs no matching.
    Sync,
    /// A request has completed whose bytes were booked at its start. They are repeated here.
    Done,
    /// A request was cancelled, or has failed. `sent` is what its start had booked.
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub operation: Operation,
    /// A world rank, or `UNKNOWN`: a wildcard, a process of another world, or none at all.
    pub peer: i32,
    /// Or `UNKNOWN`.
    pub tag: i32,
    /// The same on all members: 0 for the world, 1 for self, else 48 bits. Or `NO_COMM`.
    pub comm: u64,
    pub sent: u64,
    pub received: u64,
    /// Unique in the process; 0 where the operation began and ended in this call.
    pub request: u64,
}

impl Record {
    pub const UNKNOWN: i32 = -1;
    pub const NO_COMM: u64 = u64::MAX;

    #[inline(always)]
    pub const fn new(operation: Operation, comm: u64) -> Self {
        Self { operation, peer: Self::UNKNOWN, tag: Self::UNKNOWN, comm, sent: 0, received: 0, request: 0 }
    }
}

/// This process's place in a communicator. The places of all ranks give its members.
#[derive(Clone, Copy)]
pub struct CommunicatorInfo {
    pub id: u64,
    pub rank: u32,
    pub size: u32,
    /// For an intercommunicator.
    pub remote_size: Option<u32>,
    /// The world rank of the local group's rank 0, which tells the two sides of an intercommunicator apart.
    pub leader: i32,
}
