//! Writes a simulated trace: `lifelike DIR RANKS CALLS HOSTS [SEED]`. It prints the true waiting, in nanoseconds.

use std::error::Error;
use std::path::Path;

use mpinvtx_format::lifelike::{CALLS_A_PHASE, Plan};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, ranks, calls, hosts, seed @ ..] = &arguments[..] else {
        return Err("usage: lifelike DIR RANKS CALLS HOSTS [SEED]".into());
    };
    let (ranks, seed) =
        (ranks.parse::<u32>()?.max(1).next_multiple_of(2), seed.first().map_or(Ok(1), |it| it.parse())?);
    let phases = calls.parse::<u64>()?.div_ceil(CALLS_A_PHASE * u64::from(ranks));
    println!("{:?}", Plan { ranks, phases, hosts: hosts.parse()?, seed }.write(Path::new(folder))?);
    Ok(())
}
