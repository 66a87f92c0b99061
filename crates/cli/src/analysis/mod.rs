//! Says who waits for whom in a trace. docs/analysis.md defines the figures.

mod balance;
mod blame;
mod collectives;
mod findings;
mod history;
mod ledger;
mod margins;
mod narrow;
mod path;
mod summary;
#[cfg(test)]
mod tests;
mod timeline;

use anyhow::ensure;
use mpinvtx_format::read::{Job, Process};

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

/// The report of a job. It uses up the profile of a traced one.
pub fn report(job: &mut Job, scope: &Scope, symbols: &Symbols, depth: Depth) -> anyhow::Result<Report> {
    if !job.is_traced() {
        ensure!(scope.is_whole(), "--from, --to and --region need a trace: record with `mpinvtx run --trace`");
        return Ok(assemble(Report::new(job, symbols), scope, None));
    }
    scope.check_region(job)?;
    let whole = scope.is_whole().then(|| Report::new(job, symbols));
    make_room(job);
    let clocks = Clocks::aligned(job);
    scope.window.check(clocks.end())?;
    let analysis = analyse(job, &clocks, scope, symbols, depth);
    let report = match whole {
        Some(report) => report,
        None => narrow::narrow(job, scope, &clocks).map(|()| Report::new(job, symbols))?,
    };
    Ok(assemble(report, scope, Some(analysis)))
}

fn make_room(job: &mut Job) {
    job.processes.iter_mut().for_each(Process::forget_profile);
    // The threads that replay the trace may allocate from other arenas than those that read the profile.
    // SAFETY: it only gives free pages back to the system.
    unsafe { libc::malloc_trim(0) };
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

fn assemble(mut report: Report, scope: &Scope, analysis: Option<Analysis>) -> Report {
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
