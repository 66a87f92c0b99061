//! Counters over time. Those of the system are read by the watch, and those of libraries inside MPI calls.

mod energy;
mod gauge;
pub mod libraries;
mod network;
mod ucx;

use std::ffi::CString;
use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use mpinvtx_format::counters::RESIDENT;
use mpinvtx_settings::Glob;
use mpinvtx_settings::sources::{MOST_COUNTERS, Source, Sources};

use self::gauge::Gauge;
use super::watch::Round;
use crate::event::{Kind, Name};

/// A counter, and the bits of its `f64`.
pub type Value = (&'static Name, u64);

pub fn are_wanted(settings: &Sources) -> bool {
    [Source::Memory, Source::Energy, Source::Network, Source::MpiT, Source::Ucx].into_iter().any(|it| settings.has(it))
}

pub fn name(text: &str) -> &'static Name {
    Name::register(CString::new(text).unwrap_or_default(), Kind::Marker, None)
}

/// Picks the counters of one source: those that the user names, or else its usual ones.
pub struct Choice<'a> {
    source: &'static str,
    globs: Vec<&'a Glob>,
    taken: usize,
}

impl<'a> Choice<'a> {
    pub fn new(settings: &'a Sources, source: Source) -> Self {
        Self { source: source.name(), globs: settings.counters_of(source).collect(), taken: 0 }
    }

    pub fn takes(&mut self, name: &str, is_usual: bool) -> bool {
        let is_wanted = if self.globs.is_empty() { is_usual } else { self.globs.iter().any(|it| it.matches(name)) };
        self.taken += usize::from(is_wanted);
        is_wanted && self.taken <= MOST_COUNTERS
    }

    /// What the user asked for and does not get.
    pub fn shortfall(&self) -> Option<String> {
        let (source, taken) = (self.source, self.taken);
        match taken {
            0 if self.globs.is_empty() => Some(format!("{source} counters (none of the usual ones is there)")),
            0 => Some(format!("{source} counters (none matches --counters)")),
            1..=MOST_COUNTERS => None,
            _ => Some(format!("{source} counters past the first {MOST_COUNTERS} (choose with --counters)")),
        }
    }
}

/// The counters that are files of the kernel.
pub struct System {
    resident: Option<&'static Name>,
    gauges: Vec<Gauge>,
    /// Held for as long as this process reads for its host.
    _claim: Option<UnixDatagram>,
}

impl System {
    pub fn new(settings: &Sources, job: u64, missing: &mut Vec<String>) -> Self {
        let mut gauges = Vec::new();
        if settings.has(Source::Energy) {
            match energy::find(&settings.sysfs) {
                Ok(found) => gauges = found,
                Err(why) => missing.push(format!("energy ({why})")),
            }
        }
        if settings.has(Source::Network) {
            let mut choice = Choice::new(settings, Source::Network);
            gauges.extend(network::find(&settings.sysfs, &mut choice));
            missing.extend(choice.shortfall());
        }
        let claim = (!gauges.is_empty()).then(|| claim_host(job));
        // If the claim fails for another reason, all ranks read, and the report takes one of them.
        if matches!(&claim, Some(Err(error)) if error.kind() == ErrorKind::AddrInUse) {
            gauges.clear();
        }
        let resident = settings.has(Source::Memory).then(|| name(RESIDENT));
        Self { resident, gauges, _claim: claim.and_then(Result::ok) }
    }

    pub fn read(&mut self, round: &mut Round) {
        round.values.extend(self.resident.and_then(|name| Some((name, (resident_bytes()? as f64).to_bits()))));
        self.gauges.iter_mut().for_each(|gauge| gauge.read(round));
    }
}

/// Only one rank of a job can bind this name on a host. It leaves no file, and nothing is ever sent to it.
fn claim_host(job: u64) -> std::io::Result<UnixDatagram> {
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("mpinvtx-counters-{job:x}"))?)
}

fn resident_bytes() -> Option<u64> {
    let pages: u64 = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    // SAFETY: no precondition.
    Some(pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64).filter(|&bytes| bytes > 0)
}
