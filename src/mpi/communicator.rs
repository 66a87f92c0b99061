//! What we know of one communicator. Peers and neighbours are asked for when first needed, so that the cost
//! follows the peers that a rank has, and not the size of the job.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::abi::Handle;
use super::library::{Library, Query, out};
use crate::event::{CommunicatorInfo, Record};

/// For each peer: 0 until it is asked for, then its world rank plus 2.
type WorldRanks = Arc<OnceLock<Box<[AtomicU32]>>>;

pub struct Communicator {
    pub info: CommunicatorInfo,
    /// The number of ranks that a call can name: the size of the remote group, if there is one.
    pub peers: u32,
    /// How many communicators have been made from it. All members count alike.
    pub children: AtomicU64,
    handle: Handle,
    pub(super) freed: AtomicBool,
    /// None where a rank is its own world rank. Duplicates share it.
    world_ranks: Option<WorldRanks>,
    neighbours: OnceLock<Neighbours>,
}

/// The positions, among a neighbourhood collective's blocks, of those that belong to a real process.
#[derive(Default)]
pub struct Neighbours {
    pub sources: Vec<usize>,
    pub destinations: Vec<usize>,
}

impl Communicator {
    fn new(info: CommunicatorInfo, handle: Handle, world_ranks: Option<WorldRanks>) -> Self {
        let peers = info.remote_size.unwrap_or(info.size);
        Self { info, peers, children: 0.into(), handle, freed: false.into(), world_ranks, neighbours: OnceLock::new() }
    }

    /// It has no id yet.
    ///
    /// # Safety
    /// The communicator is live.
    pub unsafe fn describe(library: &Library, handle: Handle) -> Option<Self> {
        // SAFETY: the caller's promise; each query gives an int, and every group has a rank 0.
        unsafe {
            let ask = |query| library.answer::<u32>(query, &[handle]);
            let remote_size =
                if ask(Query::Comm_test_inter)? != 0 { Some(ask(Query::Comm_remote_size)?) } else { None };
            let leader = library.with_group(Query::Comm_group, &[handle], |group| library.world_ranks(group, &[0]));
            let leader = leader.map_or(Record::UNKNOWN, |ranks| ranks[0].max(Record::UNKNOWN));
            let info = CommunicatorInfo {
                id: 0,
                rank: ask(Query::Comm_rank)?,
                size: ask(Query::Comm_size)?,
                remote_size,
                leader,
            };
            Some(Self::new(info, handle, (handle != library.abi.world).then(Arc::default)))
        }
    }

    /// Asks nothing about the duplicate, which may not be ready for use.
    pub fn duplicate(&self, handle: Handle) -> Self {
        Self::new(self.info, handle, self.world_ranks.clone())
    }

    pub fn is_inter(&self) -> bool {
        self.info.remote_size.is_some()
    }

    /// `Record::UNKNOWN` for a wildcard, or a process of another world.
    #[inline(always)]
    pub fn world_rank(&self, library: &Library, peer: i32) -> i32 {
        if peer as u32 >= self.peers {
            return Record::UNKNOWN;
        }
        let Some(table) = &self.world_ranks else { return peer };
        match table.get().map_or(0, |table| table[peer as usize].load(Ordering::Relaxed)) {
            0 => self.translate(library, &[peer]).map_or(Record::UNKNOWN, |ranks| ranks[0]),
            known => known as i32 - 2,
        }
    }

    /// The world ranks of all peers. They are kept, for use after the communicator is freed.
    pub fn all_peers(&self, library: &Library) -> Vec<i32> {
        let peers: Vec<i32> = (0..self.peers as i32).collect();
        self.translate(library, &peers).unwrap_or(peers)
    }

    #[cold]
    fn translate(&self, library: &Library, peers: &[i32]) -> Option<Vec<i32>> {
        let table = self.world_ranks.as_ref().filter(|_| !self.freed.load(Ordering::Acquire))?;
        let query = if self.is_inter() { Query::Comm_remote_group } else { Query::Comm_group };
        // SAFETY: the communicator is not freed, and the callers pass only its peers.
        let mut ranks =
            unsafe { library.with_group(query, &[self.handle], |group| library.world_ranks(group, peers)) }?;
        let table = table.get_or_init(|| (0..self.peers).map(|_| AtomicU32::new(0)).collect());
        for (&peer, rank) in peers.iter().zip(&mut ranks) {
            *rank = Record::UNKNOWN.max(*rank);
            table[peer as usize].store((*rank + 2) as u32, Ordering::Relaxed);
        }
        Some(ranks)
    }

    /// The world ranks of the local group.
    ///
    /// # Safety
    /// The communicator is live.
    pub unsafe fn local_members(&self, library: &Library) -> Vec<i32> {
        let ranks: Vec<i32> = (0..self.info.size as i32).collect();
        // SAFETY: the caller's promise; the group has these ranks.
        let members = unsafe {
            library.with_group(Query::Comm_group, &[self.handle], |group| library.world_ranks(group, &ranks))
        };
        members.unwrap_or_default().into_iter().map(|rank| rank.max(Record::UNKNOWN)).collect()
    }

    /// # Safety
    /// A neighbourhood collective has just accepted the communicator.
    pub unsafe fn neighbours(&self, library: &Library) -> &Neighbours {
        // SAFETY: the caller's promise.
        self.neighbours.get_or_init(|| unsafe { self.ask_for_neighbours(library) }.unwrap_or_default())
    }

    unsafe fn ask_for_neighbours(&self, library: &Library) -> Option<Neighbours> {
        let (comm, abi) = (self.handle, &library.abi);
        let real = |ranks: &[i32]| (0..ranks.len()).filter(|&index| ranks[index] != abi.proc_null).collect();
        // SAFETY: it is live and has a topology; each query suits that topology, and has room for its answers.
        unsafe {
            let topology = library.answer::<i32>(Query::Topo_test, &[comm])?;
            let (sources, destinations) = if topology == abi.cartesian {
                let mut ranks = vec![[0; 2]; library.answer::<u32>(Query::Cartdim_get, &[comm])? as usize];
                for (dimension, [below, above]) in ranks.iter_mut().enumerate() {
                    library.ask(Query::Cart_shift, &[comm, dimension, 1, out(below), out(above)])?;
                }
                (ranks.concat(), ranks.concat())
            } else if topology == abi.graph {
                let count = library.answer::<u32>(Query::Graph_neighbors_count, &[comm, self.info.rank as usize])?;
                (vec![0; count as usize], vec![0; count as usize])
            } else {
                let (mut incoming, mut outgoing, mut weighted) = (0u32, 0u32, 0i32);
                library.ask(
                    Query::Dist_graph_neighbors_count,
                    &[comm, out(&mut incoming), out(&mut outgoing), out(&mut weighted)],
                )?;
                let (incoming, outgoing) = (incoming as usize, outgoing as usize);
                // One more than needed, as an MPI may refuse an empty array.
                let [mut sources, mut destinations, mut weights] =
                    [(); 3].map(|()| vec![0; incoming.max(outgoing) + 1]);
                let [from, to, weights] =
                    [&mut sources, &mut destinations, &mut weights].map(|ranks| ranks.as_mut_ptr() as usize);
                library.ask(Query::Dist_graph_neighbors, &[comm, incoming, from, weights, outgoing, to, weights])?;
                (sources[..incoming].to_vec(), destinations[..outgoing].to_vec())
            };
            Some(Neighbours { sources: real(&sources), destinations: real(&destinations) })
        }
    }
}
