//! Seeded scripts of events, and the means to write them and read them back.

use std::path::Path;

use mpinvtx_format::read::Run;
use mpinvtx_format::synthetic::{Job, Rank};
use mpinvtx_format::{Event, Fold, Group, Kind, Name, NameId, Record, RecordKind, SiteId, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() }
}

/// Mostly the few values that make events repeat, sometimes any.
fn number() -> impl Strategy<Value = u64> {
    prop_oneof![6 => 0..3u64, 2 => 0..100_000u64, 1 => any::<u64>()]
}

/// Events whose times are steps, which [`write`] adds up. A short script is repeated, as programs do.
pub fn script() -> impl Strategy<Value = Vec<(u8, [u64; 6])>> {
    (prop::collection::vec((0..16u8, prop::array::uniform6(number())), 0..40), 1..12usize)
        .prop_map(|(steps, times)| steps.repeat(times))
}

/// Plays a script into rank 0 of a job of one, and gives the events that must come back.
pub fn write(folder: &Path, script: &[(u8, [u64; 6])]) -> (Rank, Vec<Event>) {
    let mut rank = Job::new(folder, 1).rank(0).unwrap();
    rank.site(Name::new("region", Kind::Region), 0);
    (1..3).for_each(|address| _ = rank.site(Name::mpi("MPI_Send", Group::P2p), address));
    let (mut ticks, mut open, mut events) = (0u64, Vec::new(), Vec::new());
    for &(choice, [a, b, c, d, e, f]) in script {
        let (site, thread) = (SiteId((b % 3) as u32), &mut rank.thread);
        ticks = ticks.wrapping_add(a);
        events.push(match choice {
            0..4 => {
                thread.enter(site, ticks);
                open.push((site, ticks));
                Event::Enter { site, ticks }
            }
            4..8 => {
                let Some((site, start)) = open.pop() else { continue };
                thread.leave(ticks);
                Event::Leave { site, start, ticks }
            }
            8..12 => {
                let kind =
                    [RecordKind::Send, RecordKind::Post, RecordKind::Receive, RecordKind::Done][choice as usize - 8];
                let peer = if b < 3 { b as i32 } else { b as i32 | i32::MIN };
                let record = Record { kind, comm: a, peer, tag: c as i32, sent: d, received: e, request: f };
                thread.record(&record);
                Event::Record(record)
            }
            12 => {
                let fold = Fold { start: ticks.wrapping_sub(c), end: ticks, calls: d % 1000, ticks: e % 1000 };
                thread.polls(site, &fold);
                Event::Polls { site, fold }
            }
            13 => {
                thread.mark(site, ticks);
                Event::Mark { site, ticks }
            }
            14 => {
                thread.overlapping(site, c, ticks);
                Event::Overlapping { site, start: c, ticks }
            }
            _ => {
                thread.counter(NameId(0), ticks, Value::Integer(c as i64));
                Event::Counter { name: NameId(0), ticks, value: Value::Integer(c as i64) }
            }
        });
    }
    (rank, events)
}

pub fn events(run: &Run) -> Vec<Event> {
    run.jobs[0].processes[0].events(0).collect()
}
