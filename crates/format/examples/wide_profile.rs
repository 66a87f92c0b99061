//! Writes the profile of a wide job: `wide_profile DIR RANKS`.
//!
//! Each rank has 200 call sites in 20 regions, 26 neighbours, and message sizes over 16 powers of two.

use std::error::Error;
use std::path::Path;

use mpinvtx_format::synthetic::{Job, Rank};
use mpinvtx_format::{Group, Kind, Name, Record};

const RANKS_A_HOST: u32 = 128;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, ranks] = &arguments[..] else { return Err("usage: wide_profile DIR RANKS".into()) };
    let mut job = Job::new(Path::new(folder), ranks.parse()?);
    job.identity.traced = false;
    for number in 0..job.world.size {
        job.identity.host = format!("node{}", number / RANKS_A_HOST);
        let mut rank = job.rank(number)?;
        let end = play(&mut rank, number, job.world.size);
        rank.finalize(end);
    }
    Ok(())
}

/// Returns the tick at which it ends.
fn play(rank: &mut Rank, number: u32, size: u32) -> u64 {
    const STEP: u64 = 10_000_000;
    let mut random = u64::from(number);
    let mut below = |limit: u64| {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (random >> 33) % limit
    };
    let side = f64::from(size).cbrt().round() as i64;
    let mut now = 0;
    for region in 0..20 {
        rank.thread.enter(rank.site(Name::new(&format!("phase_{region}"), Kind::Region), 0), now);
        for place in 10 * region..10 * region + 10 {
            let [x, y, z] = [1, 3, 9].map(|stride| (place as i64 / stride) % 3 - 1);
            let peer = (i64::from(number) + x + side * (y + side * z)).rem_euclid(size.into()) as i32;
            let bytes = (8 << (place % 14)) + below(8 << (place % 14)) * 3;
            let (name, record) = match place % 4 {
                0 => (Name::mpi("MPI_Allreduce", Group::Collective), Record::collective(0, -1, bytes, bytes)),
                1 => (Name::mpi("MPI_Waitall", Group::Wait), Record::receive(0, peer, 0, bytes)),
                _ => (Name::mpi("MPI_Isend", Group::P2p), Record::send(0, peer, 0, bytes)),
            };
            let work = STEP / 2 + STEP / 4 * u64::from(number) / u64::from(size) + below(STEP / 4);
            rank.call(rank.site(name, 0x1000 + 16 * place), now + work..now + STEP, &[record]);
            now += STEP;
        }
        rank.thread.leave(now);
    }
    now
}
