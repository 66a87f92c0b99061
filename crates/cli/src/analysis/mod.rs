//! Says who waits for whom in a trace. docs/analysis.md defines the figures.

mod balance;
mod blame;
mod collectives;
mod findings;
mod history;
mod ledger;
mod narrow;
mod path;
mod summary;
#[cfg(test)]
mod tests;
mod timeline;

use anyhow::ensure;
use mpinvtx_format::read::Job;

use crate::replay::{Catalog, Clocks, Scope};
use crate::report::timeline::Timeline;
use crate::report::{Report, Trace, WaitState};
use crate::symbols::Symbols;
use findings::Findings;
use summary::Summariser;
use timeline::Sketch;

/// How much of a trace the report is to have.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Figures,
    Timeline,
}

/// What a trace adds to a report.
struct Analysis {
    wait_states: Vec<WaitState>,
    trace: Trace,
    timeline: Option<Timeline>,
    problems: Vec<String>,
}

/// The report of a job. With a scope, the job is left with only that part of its profile.
pub fn report(job: &mut Job, scope: &Scope, symbols: &Symbols, depth: Depth) -> anyhow::Result<Report> {
    if scope.is_whole() {
        return Ok(whole_report(job, symbols, depth));
    }
    ensure!(job.is_traced(), "--from, --to and --region need a trace: record with `mpinvtx run --trace`");
    scope.check_region(job)?;
    let clocks = Clocks::aligned(job);
    scope.window.check(clocks.end())?;
    let analysis = analyse(job, &clocks, scope, symbols, depth);
    narrow::narrow(job, scope, &clocks)?;
    Ok(assemble(job, scope, symbols, Some(analysis)))
}

pub fn whole_report(job: &Job, symbols: &Symbols, depth: Depth) -> Report {
    let scope = Scope::default();
    let analysis = job.is_traced().then(|| analyse(job, &Clocks::aligned(job), &scope, symbols, depth));
    assemble(job, &scope, symbols, analysis)
}

fn analyse(job: &Job, clocks: &Clocks, scope: &Scope, symbols: &Symbols, depth: Depth) -> Analysis {
    let catalog = Catalog::new(job, scope);
    let mut sketch = (depth == Depth::Timeline).then(|| Sketch::new(job, scope.window.span()));
    let on_message = |message| sketch.iter_mut().for_each(|sketch| sketch.add(message));
    let findings = Findings::new(job, &catalog, clocks, scope.window.span(), on_message);
    let summariser = Summariser { job, catalog: &catalog, clocks, findings: &findings, symbols };
    let timeline = sketch.map(|sketch| sketch.finish(job, &catalog, clocks));
    Analysis {
        wait_states: summariser.wait_states(),
        trace: summariser.trace(),
        timeline,
        problems: summariser.problems(),
    }
}

fn assemble(job: &Job, scope: &Scope, symbols: &Symbols, analysis: Option<Analysis>) -> Report {
    let mut report = Report::new(job, symbols);
    (report.job.scope, report.job.is_of_regions) = (scope.describe(), scope.region.is_some());
    if !scope.is_whole() {
        report.rest.leave_out_for_a_part();
    }
    if let Some(Analysis { wait_states, trace, timeline, problems }) = analysis {
        (report.wait_states, report.trace, report.timeline) = (wait_states, Some(trace), timeline);
        report.job.complete &= problems.is_empty();
        report.job.problems.extend(problems);
    }
    report.observe();
    report
}
