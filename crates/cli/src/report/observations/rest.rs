//! Time that is lost outside MPI: in threads, and in files.

use super::{Observation, cost, matters};
use crate::report::Report;
use crate::report::units::{bytes, count, counted, percent};

const SMALL_TRANSFER: u64 = 4096;

pub fn observe(report: &Report) -> impl Iterator<Item = Observation> {
    let found = [thread_imbalance(report), serial_part(report), file_time(report)];
    found.into_iter().flatten().filter(|it| matters(report, it.seconds))
}

fn thread_imbalance(report: &Report) -> Option<Observation> {
    let regions = report.rest.openmp.as_ref()?.parallel_regions.iter().filter(|it| !it.reaches_outside);
    let (region, lost) =
        regions.filter_map(|it| Some((it, it.imbalance_seconds?))).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let seconds = lost / report.per_rank.len() as f64;
    let text = format!(
        "Thread imbalance: in {}, the mean thread has {} of the busiest one's work, which costs {}.",
        region.function,
        percent(region.thread_balance?),
        cost(report, seconds)
    );
    let advice = "Use schedule(dynamic) or smaller chunks there, and check that each thread has a CPU.".into();
    Some(Observation { kind: "thread_imbalance", seconds, text, advice })
}

fn serial_part(report: &Report) -> Option<Observation> {
    let openmp = report.rest.openmp.as_ref()?;
    let useful = report.per_rank.iter().filter_map(|rank| rank.useful_seconds).sum::<f64>();
    let (share, threads) = (openmp.serial_share?, openmp.threads_per_rank.max(1));
    let seconds = share * useful / report.per_rank.len() as f64 * (1.0 - 1.0 / threads as f64);
    let text = format!(
        "Serial code: {} of the time outside MPI is in no OpenMP region, and leaves {} idle; that costs {}.",
        percent(share),
        counted(threads as usize - 1, "thread"),
        cost(report, seconds)
    );
    let advice = "Run more ranks with fewer threads, or thread the hottest serial functions.".into();
    Some(Observation { kind: "serial_code", seconds, text, advice })
}

fn file_time(report: &Report) -> Option<Observation> {
    let file = report.rest.files.iter().max_by(|a, b| a.spread.max_seconds.total_cmp(&b.spread.max_seconds))?;
    // Files count from the start of the process, and the run from init.
    let seconds = Some(file.spread.max_seconds).filter(|&seconds| seconds <= report.job.seconds)?;
    let size = file.bytes / file.calls.max(1);
    let text = format!(
        "File I/O: rank {} takes {} to {} {}; all ranks make {} calls, of {} on average.",
        file.spread.max_rank,
        cost(report, seconds),
        file.direction,
        file.path,
        count(file.calls),
        bytes(size)
    );
    let advice = match size {
        ..SMALL_TRANSFER => "Gather the data into fewer and larger calls, and flush less often.",
        _ => "Move less data or do so less often, spread it over the ranks, or use a faster file system.",
    };
    Some(Observation { kind: "file_io", seconds, text, advice: advice.into() })
}
