//! What changed between two runs. Seconds are means over the ranks, so that runs of any size compare.

use indexmap::IndexMap;
use serde::Serialize;

use crate::report::tables::{Cell, Table};
use crate::report::units::{duration, percent};
use crate::report::{Category, Efficiency, Group, Report, Summary};

/// A region that grows by less than this share of the run is noise, however small it was.
const LEAST_SHARE: f64 = 0.02;

#[derive(Serialize)]
pub struct Comparison<'a> {
    pub before: Side<'a>,
    pub after: Side<'a>,
    /// The time before over the time after.
    pub speedup: Option<f64>,
    /// Only where the numbers of ranks differ.
    pub scaling: Option<Scaling>,
    pub groups: Vec<Change<'a>>,
    /// What grew most comes first.
    pub functions: Vec<Change<'a>>,
    /// What grew by more than the threshold.
    pub regressions: Vec<String>,
}

#[derive(Serialize)]
pub struct Side<'a> {
    #[serde(flatten)]
    pub job: &'a Summary,
    pub efficiency: &'a Efficiency,
}

/// The efficiency of the run with more ranks against the one with fewer.
#[derive(Serialize)]
pub struct Scaling {
    /// If both solved the same problem.
    pub strong: f64,
    /// If the problem grew with the ranks.
    pub weak: f64,
}

#[derive(Serialize)]
pub struct Change<'a> {
    pub name: &'a str,
    pub group: Group,
    pub category: Option<Category>,
    pub seconds_before: f64,
    pub seconds_after: f64,
    pub change_seconds: f64,
    /// None for what is new.
    pub change_percent: Option<f64>,
    /// Without the regions, functions and MPI calls inside it.
    pub exclusive_change_seconds: Option<f64>,
    pub calls_before: u64,
    pub calls_after: u64,
    pub estimated: bool,
    #[serde(skip)]
    work_change_seconds: f64,
}

/// The figures of one name in one run.
#[derive(Clone, Copy)]
struct Measure {
    seconds: f64,
    exclusive: Option<f64>,
    /// Without the MPI calls inside it, as far as those are known.
    work: f64,
    calls: u64,
    estimated: bool,
}

type Key<'a> = (&'a str, Group, Option<Category>);

impl<'a> Comparison<'a> {
    /// `threshold` is in percent.
    pub fn new(before: &'a Report, after: &'a Report, threshold: Option<f64>) -> Self {
        let ratio = |a: &Summary, b: &Summary| Some(a.seconds / b.seconds).filter(|it| it.is_finite() && *it > 0.0);
        let mut by_size = [&before.job, &after.job];
        by_size.sort_by_key(|job| job.ranks);
        let [small, large] = by_size;
        let scaling = ratio(small, large).filter(|_| small.ranks < large.ranks);
        let side = |report: &'a Report| Side { job: &report.job, efficiency: &report.efficiency };
        let mut comparison = Self {
            before: side(before),
            after: side(after),
            speedup: ratio(&before.job, &after.job),
            scaling: scaling
                .map(|weak| Scaling { strong: weak * f64::from(small.ranks) / f64::from(large.ranks), weak }),
            groups: changes([before, after].map(groups)),
            functions: changes([before, after].map(functions)),
            regressions: Vec::new(),
        };
        comparison.regressions = threshold.map(|limit| comparison.beyond(limit / 100.0)).unwrap_or_default();
        comparison
    }

    /// MPI calls do not count alone, or as part of a region: ranks wait longer in them whenever their own work gets faster.
    fn beyond(&self, limit: f64) -> Vec<String> {
        let (before, after) = (self.before.job.seconds, self.after.job.seconds);
        let own =
            self.functions.iter().filter(|it| it.group != Group::Mpi && it.work_change_seconds > LEAST_SHARE * before);
        let own = own.filter(|it| it.seconds_before > 0.0).map(|it| (it.name, it.seconds_before, it.seconds_after));
        let grown = [("the whole run", before, after)].into_iter().chain(own).filter(|it| it.2 > it.1 * (1.0 + limit));
        let sentence = |(name, before, after): (&str, f64, f64)| {
            format!(
                "{name} is {} slower: {} against {}",
                percent(after / before - 1.0),
                duration(after),
                duration(before)
            )
        };
        grown.map(sentence).collect()
    }

    /// The page has the changes that are large enough to matter.
    pub fn tables(&self) -> [Table; 3] {
        let least = 0.005 * self.before.job.seconds.max(self.after.job.seconds);
        let part = |is_slower| self.functions.iter().filter(move |it| (it.change_seconds > 0.0) == is_slower);
        let large = |is_slower| part(is_slower).filter(|it| it.change_seconds.abs() >= least).count().min(12);
        [
            table("Groups", self.groups.iter(), usize::MAX),
            table("Slower", part(true), large(true)),
            table("Faster, or the same", part(false).rev(), large(false)),
        ]
    }
}

fn groups(report: &Report) -> Vec<(Key<'_>, Measure)> {
    let measure = |seconds, estimated| Measure { seconds, exclusive: None, work: seconds, calls: 0, estimated };
    report
        .groups
        .iter()
        .map(|it| ((it.group.name(), it.group, None), measure(it.spread.mean_seconds, it.estimated)))
        .collect()
}

fn functions(report: &Report) -> Vec<(Key<'_>, Measure)> {
    let functions = report.functions.iter().filter(|function| function.category != Category::Mark);
    Vec::from_iter(functions.map(|it| {
        let exclusive = it.exclusive_seconds.map(|seconds| seconds / report.per_rank.len() as f64);
        let (seconds, calls, estimated) = (it.figures.spread.mean_seconds, it.figures.calls, it.figures.estimated);
        // A region around init also holds the launcher's start-up, which varies much and is not in its MPI time.
        let work = match it.reaches_outside {
            true => exclusive.unwrap_or(0.0),
            false => seconds - it.mpi_seconds.unwrap_or(0.0) / report.per_rank.len() as f64,
        };
        ((it.name.as_str(), it.group, Some(it.category)), Measure { seconds, exclusive, work, calls, estimated })
    }))
}

fn changes(sides: [Vec<(Key, Measure)>; 2]) -> Vec<Change> {
    const ABSENT: Measure = Measure { seconds: 0.0, exclusive: Some(0.0), work: 0.0, calls: 0, estimated: false };
    let mut pairs = IndexMap::new();
    for (side, measures) in sides.into_iter().enumerate() {
        measures.into_iter().for_each(|(key, measure)| pairs.entry(key).or_insert([ABSENT; 2])[side] = measure);
    }
    let mut changes = Vec::from_iter(pairs.into_iter().map(|((name, group, category), [before, after])| Change {
        name,
        group,
        category,
        seconds_before: before.seconds,
        seconds_after: after.seconds,
        change_seconds: after.seconds - before.seconds,
        change_percent: (before.seconds > 0.0).then(|| 100.0 * (after.seconds / before.seconds - 1.0)),
        exclusive_change_seconds: after.exclusive.zip(before.exclusive).map(|(after, before)| after - before),
        calls_before: before.calls,
        calls_after: after.calls,
        estimated: before.estimated || after.estimated,
        work_change_seconds: after.work - before.work,
    }));
    changes.sort_by(|a, b| b.change_seconds.total_cmp(&a.change_seconds));
    changes
}

fn table<'a>(title: &str, changes: impl Iterator<Item = &'a Change<'a>>, on_page: usize) -> Table {
    let calls = |change: &Change, calls| Cell::or_blank(change.category.map(|_| calls), Cell::Count);
    let exclusive = |change: &Change| change.exclusive_change_seconds.filter(|_| change.group != Group::Mpi);
    let apart = |change: &Change| if change.category == Some(Category::Init) { " (not counted)" } else { "" };
    Table::of("", title, changes, on_page)
        .column("Before", |it| Cell::seconds(it.seconds_before, it.estimated))
        .column("After", |it| Cell::seconds(it.seconds_after, it.estimated))
        .column("Change", |it| Cell::Change(it.change_seconds))
        .column("Change%", |it| Cell::or_blank(it.change_percent.map(|percent| percent / 100.0), Cell::Share))
        .column("Exclusive", |it| Cell::or_blank(exclusive(it), Cell::Change))
        .column("Calls before", |it| calls(it, it.calls_before))
        .column("Calls after", |it| calls(it, it.calls_after))
        .column("Name", |it| Cell::Text(format!("{}{}", it.name, apart(it))))
        .build()
}
