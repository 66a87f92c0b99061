//! Takes out of a report what Nsight's files cannot tell, and adds what only they can.

use std::collections::BTreeSet;

use super::calls::Gaps;
use super::rank::Extras;
use crate::report::{Group, Report, UNKNOWN, size_classes};

pub fn limit(report: &mut Report, ranks: &[&Extras]) {
    report.job.from_nsight = true;
    if report.job.scope.is_none() {
        report.gpu = ranks.iter().filter_map(|rank| rank.gpu).collect();
    }
    if ranks.iter().any(|rank| rank.is_excerpt) {
        report.job.scope.get_or_insert("captured by nsys".into());
        report.job.complete = false;
    }
    limit_bytes(report, ranks);
    limit_polls(report);
    limit_waits(report);
    report.observe();
    // They would only repeat the functions, as a range does not say where it was called.
    report.call_sites.clear();
}

fn limit_bytes(report: &mut Report, ranks: &[&Extras]) {
    let names = |read: fn(&Gaps) -> &BTreeSet<&'static str>| -> BTreeSet<&str> {
        ranks.iter().flat_map(|rank| read(&rank.gaps)).copied().collect()
    };
    let (sent, received, summed) = (names(|it| &it.sent), names(|it| &it.received), names(|it| &it.sizes));
    let mask = |figure: &mut u64, is_unknown: bool| *figure = if is_unknown { UNKNOWN } else { *figure };
    let functions = report.functions.iter_mut().map(|it| (it.group, &it.name, &mut it.figures, Some(&mut it.sizes)));
    let sites = report.call_sites.iter_mut().map(|it| (it.group, &it.function, &mut it.figures, None));
    for (_, name, figures, bars) in functions.chain(sites).filter(|row| row.0 == Group::Mpi) {
        let (name, is_file) = (name.as_str(), name.starts_with("MPI_File_"));
        let (lacks_sent, lacks_received) = (sent.contains(name), received.contains(name));
        mask(if is_file { &mut figures.file_bytes_written } else { &mut figures.bytes_sent }, lacks_sent);
        mask(if is_file { &mut figures.file_bytes_read } else { &mut figures.bytes_received }, lacks_received);
        let Some(bars) = bars else { continue };
        bars.retain(|_| !summed.contains(name));
        for bar in bars {
            mask(&mut bar.bytes_sent, lacks_sent);
            mask(&mut bar.bytes_received, lacks_received);
        }
    }
    report.sizes = size_classes(&report.functions);
    for (figures, rank) in report.per_rank.iter_mut().zip(ranks) {
        mask(&mut figures.bytes_sent, !rank.gaps.sent.is_empty());
        mask(&mut figures.bytes_received, !rank.gaps.received.is_empty());
    }
    for (table, names) in [("the message sizes leave", summed), ("the matrix leaves", names(|it| &it.destinations))] {
        let list = Vec::from_iter(names).join(", ");
        report.job.notes.extend((!list.is_empty()).then(|| format!("{table} out the messages of {list}")));
    }
}

/// Failed polls were counted, and nothing is estimated.
fn limit_polls(report: &mut Report) {
    for figures in report.functions.iter_mut().map(|function| &mut function.figures) {
        (figures.untimed_calls, figures.estimated) = (figures.failed_polls, false);
    }
    report.groups.iter_mut().for_each(|group| group.estimated = false);
    report.per_rank.iter_mut().for_each(|rank| rank.estimated = false);
    report.efficiency.estimated = false;
}

/// Ranges do not name their requests, so only blocking collectives are matched.
fn limit_waits(report: &mut Report) {
    let Some(trace) = &mut report.trace else { return };
    let has_collectives = trace.matched_collectives > 0;
    report.wait_states.retain(|state| has_collectives && !matches!(state.kind, "late_sender" | "late_receiver"));
    (trace.matched_messages, trace.unmatched_messages, trace.reversed_messages) = (UNKNOWN, UNKNOWN, UNKNOWN);
    (trace.waiting_seconds, trace.transfer_seconds, trace.waiting_share) = (f64::NAN, f64::NAN, f64::NAN);
    trace.critical_path.clear();
}
