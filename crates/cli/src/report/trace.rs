//! What only a trace can tell. Seconds are sums over ranks, and instants count from the first return of init.

use serde::Serialize;

use crate::symbols::Location;

#[derive(Serialize)]
pub struct WaitState {
    /// Such as `late_sender`.
    pub kind: &'static str,
    pub seconds: f64,
}

/// Each list of seconds has the costliest first.
#[derive(Default, Serialize)]
pub struct Trace {
    pub matched_messages: u64,
    pub unmatched_messages: u64,
    /// The largest correction to a rank's clock, and how far off it may still be.
    pub clock_correction_seconds: f64,
    pub clock_uncertainty_seconds: f64,
    pub waits: Vec<Wait>,
    pub causes: Vec<Cause>,
    pub critical_path: Vec<PathShare>,
    pub balance: Vec<Interval>,
}

/// The waiting of one kind at one call site.
#[derive(Serialize)]
pub struct Wait {
    pub kind: &'static str,
    pub seconds: f64,
    pub function: String,
    #[serde(flatten)]
    pub place: Location,
    /// The rank that waited longest there, and the one that caused most of the waiting.
    pub rank: u32,
    pub causing_rank: Option<u32>,
}

/// The waiting that one rank caused by being late from one region.
#[derive(Serialize)]
pub struct Cause {
    pub rank: u32,
    pub region: Option<String>,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct PathShare {
    pub region: Option<String>,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct Interval {
    pub start: f64,
    pub end: f64,
    pub load_balance: Option<f64>,
    pub communication: Option<f64>,
    pub busiest_rank: u32,
}
