//! Finds, for each member of a collective, the last entry that it can have waited for.

use rayon::slice::ParallelSliceMut;

use crate::replay::{Lane, Operations, Partner, Role, Time};

struct Member {
    /// The communicator, and the collective's number on it.
    collective: (u64, u32),
    entry: Partner,
    number: u64,
    end: Time,
    gives: bool,
    takes: bool,
}

/// It needs no memory of collectives: a member can wait only for entries that come while it is open itself.
#[derive(Default)]
pub struct Collectives {
    members: Vec<Member>,
    givers: Vec<Partner>,
}

impl Collectives {
    pub fn match_slice(&mut self, lanes: &mut [Operations], slack: Time) {
        self.members.clear();
        for (operations, lane) in lanes.iter().zip(0 as Lane..) {
            let earlier = operations.earlier.iter().map(|(&number, operation)| (number, operation));
            earlier.chain((operations.first..).zip(&operations.present)).for_each(|(number, it)| {
                if let Role::Collective(part) = it.role {
                    let (collective, entry) = ((it.comm, it.tag), Partner { time: it.time, lane });
                    self.members.push(Member {
                        collective,
                        entry,
                        number,
                        end: it.end,
                        gives: part.gives,
                        takes: part.takes,
                    });
                }
            });
        }
        self.members.par_sort_unstable_by_key(|member| member.collective);
        for members in self.members.chunk_by(|a, b| a.collective == b.collective) {
            self.givers.clear();
            self.givers.extend(members.iter().filter(|member| member.gives).map(|member| member.entry));
            let order = |giver: &Partner| (giver.time, giver.lane);
            let Some(last) = self.givers.iter().copied().max_by_key(order) else { continue };
            // In a scan or among neighbours, some may leave before others have come.
            if members.iter().any(|member| member.takes && member.end + slack < last.time) {
                self.givers.sort_unstable_by_key(order);
            }
            for member in members.iter().filter(|member| member.takes) {
                let is_in_time = |giver: &Partner| giver.time <= member.end + slack;
                let awaited = Some(last).filter(is_in_time);
                let awaited =
                    awaited.or_else(|| self.givers[..self.givers.partition_point(is_in_time)].last().copied());
                if let Some(awaited) = awaited
                    && let Some(operation) = lanes[member.entry.lane as usize].get_mut(member.number)
                    && awaited.time > operation.partner().time
                {
                    operation.meet(awaited);
                }
            }
        }
    }
}
