//! All the figures of one job, computed once. The JSON is this model as it stands.
//!
//! [`merge`] sums the profiles of the ranks. [`tables`] lays the model out for people, as text or as a page.

pub mod callers;
pub mod csv;
mod efficiency;
mod figures;
pub mod html;
mod job;
mod merge;
mod messages;
mod observations;
mod ranks;
pub mod rest;
mod spread;
pub mod tables;
pub mod text;
pub mod timeline;
pub mod trace;
mod tree;
pub mod units;
pub mod wording;

use std::io::Write;

use mpinvtx_format::read::Job;
use serde::Serialize;

use crate::analysis::{self, Depth};
use crate::replay::Scope;
use crate::symbols::{ModuleState, Symbols};
pub use efficiency::Efficiency;
pub use figures::{CallSite, Callers, Category, Figures, Function, Group, GroupTime};
pub use job::Summary;
pub use messages::{Pair, SizeClass, UNKNOWN, size_classes};
pub use observations::Observation;
pub use ranks::{GpuUse, Overhead, RankFigures};
pub use trace::{Trace, WaitState};

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub job: Summary,
    pub observations: Vec<Observation>,
    pub efficiency: Efficiency,
    pub overhead: Option<Overhead>,
    pub groups: Vec<GroupTime>,
    /// MPI functions, regions and traced functions. Each list of figures has the costliest first.
    pub functions: Vec<Function>,
    pub call_sites: Vec<CallSite>,
    pub callers: Vec<Callers>,
    pub sizes: Vec<SizeClass>,
    pub matrix: Vec<Pair>,
    pub per_rank: Vec<RankFigures>,
    #[serde(flatten)]
    pub rest: rest::Rest,
    /// Only from Nsight reports that hold kernels.
    pub gpu: Vec<GpuUse>,
    pub modules: Vec<ModuleState>,
    /// Empty unless a trace was analysed.
    pub wait_states: Vec<WaitState>,
    pub trace: Option<Trace>,
    /// Only the page needs it.
    #[serde(skip)]
    pub timeline: Option<timeline::Timeline>,
}

impl Report {
    /// From the profile alone.
    pub fn new(job: &Job, symbols: &Symbols) -> Self {
        let merged = merge::merge(job, symbols);
        let summary = Summary::new(job);
        let efficiency = Efficiency::new(job, &merged.per_rank, summary.seconds);
        Self {
            rest: rest::Rest::new(job, symbols, &merged.per_rank, &efficiency),
            efficiency,
            observations: Vec::new(),
            overhead: Overhead::new(&merged.per_rank),
            groups: ranks::groups(&merged.per_rank),
            functions: merged.functions,
            call_sites: merged.call_sites,
            callers: merged.callers,
            sizes: merged.sizes,
            matrix: messages::matrix(job),
            per_rank: merged.per_rank,
            gpu: Vec::new(),
            modules: symbols.modules(),
            wait_states: Vec::new(),
            trace: None,
            timeline: None,
            job: summary,
        }
    }

    /// The last step, as it draws on all the other figures.
    pub fn observe(&mut self) {
        self.observations = observations::observe(self);
    }

    /// The time of all ranks between their init and finalize, of which shares are taken.
    pub fn rank_seconds(&self) -> f64 {
        self.per_rank.iter().map(|rank| rank.seconds).sum()
    }
}

/// The one page, with defaults.
pub fn write_text(job: &mut Job, out: &mut dyn Write) -> anyhow::Result<()> {
    let report = analysis::report(job, &Scope::default(), &Symbols::new(&[]), Depth::Figures)?;
    Ok(text::write(&report, text::Length::Page, out)?)
}
