//! Turns ticks into time.

use crate::definitions::Snapshot;

/// A process's ticks against its own host's clocks. Hosts may disagree about the wall time.
/// Where the snapshots were lost, every duration is 0 and the process's damage says so.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clock {
    /// Measured over the whole run against the monotonic clock, which is never stepped.
    pub ns_per_tick: f64,
    ticks: u64,
    wall_ns: u64,
}

impl Clock {
    /// None unless two snapshots lie apart.
    pub(super) fn new(snapshots: &[Snapshot]) -> Option<Self> {
        let (first, last) = (snapshots.first()?, snapshots.last()?);
        let ticks = last.ticks.checked_sub(first.ticks).filter(|&ticks| ticks > 0)?;
        let ns_per_tick = last.monotonic_ns.checked_sub(first.monotonic_ns)? as f64 / ticks as f64;
        Some(Self { ns_per_tick, ticks: first.ticks, wall_ns: first.wall_ns })
    }

    /// The length of a duration.
    #[inline]
    pub fn seconds(&self, ticks: u64) -> f64 {
        ticks as f64 * self.ns_per_tick * 1e-9
    }

    /// An instant, in nanoseconds since 1970.
    #[inline]
    pub fn wall_ns(&self, ticks: u64) -> u64 {
        self.wall_ns.wrapping_add_signed((ticks.wrapping_sub(self.ticks) as i64 as f64 * self.ns_per_tick) as i64)
    }
}
