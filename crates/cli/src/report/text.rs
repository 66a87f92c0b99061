//! The report in a terminal.

use std::io::{self, Write};

use mpinvtx_settings::Glob;

use super::tables::{self, Cell, Row, Table};
use super::{Callers, Report, units, wording};
use crate::printable::printable;

const WIDTH: usize = 110;
const PAGE_LINES: usize = 60;
/// For the three tables that only a trace has.
const TRACE_LINES: usize = 18;

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    /// The main columns of the costliest rows.
    Page,
    Whole,
}

pub fn write(report: &Report, length: Length, out: &mut dyn Write) -> io::Result<()> {
    let (mut head, mut foot, mut tables) = (Vec::new(), b"\n".to_vec(), tables::all(report));
    write_head(report, &mut head)?;
    wording::footnotes(report).iter().try_for_each(|note| write_wrapped("", note, &mut foot))?;
    let used = head.iter().chain(&foot).filter(|&&byte| byte == b'\n').count();
    let lines = PAGE_LINES + if report.trace.is_some() { TRACE_LINES } else { 0 };
    tables::fit(&mut tables, lines.saturating_sub(used), report.job.seconds);
    out.write_all(&head)?;
    write_tables(&tables, length, out)?;
    out.write_all(&foot)
}

fn write_head(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    for line in [wording::headline(report), wording::subline(report)].into_iter().chain(wording::warnings(report)) {
        write_wrapped("", &line, out)?;
    }
    for (number, observation) in (1..).zip(&report.observations) {
        write!(out, "{}", if number == 1 { "\nObservations\n" } else { "" })?;
        write_wrapped(&format!("{number:3}. "), &observation.text, out)?;
        write_wrapped("     Try: ", &observation.advice, out)?;
    }
    writeln!(out)?;
    write_wrapped("", &wording::efficiency(report), out)
}

/// Later lines are indented as far as the first one's `lead` reaches.
pub fn write_wrapped(lead: &str, text: &str, out: &mut dyn Write) -> io::Result<()> {
    let (mut line, mut is_bare) = (lead.to_owned(), true);
    for word in printable(text).split(' ') {
        if !is_bare && line.chars().count() + 1 + word.chars().count() > WIDTH {
            writeln!(out, "{line}")?;
            (line, is_bare) = (" ".repeat(lead.len()), true);
        }
        line += if std::mem::take(&mut is_bare) { "" } else { " " };
        line += word;
    }
    writeln!(out, "{line}")
}

/// Each after a blank line, unless it has nothing to show.
pub fn write_tables(tables: &[Table], length: Length, out: &mut dyn Write) -> io::Result<()> {
    for table in tables.iter().filter(|it| it.rows.iter().any(|row| length == Length::Whole || row.is_on_page)) {
        writeln!(out)?;
        write_table(table, length, out)?;
    }
    Ok(())
}

pub fn write_table(table: &Table, length: Length, out: &mut dyn Write) -> io::Result<()> {
    let rows: Vec<&Row> = table.rows.iter().filter(|row| length == Length::Whole || row.is_on_page).collect();
    let mut lines = vec![String::new(); rows.len() + 1];
    for (index, column) in table.columns.iter().enumerate().filter(|(_, it)| length == Length::Whole || !it.is_detail) {
        let cells = rows.iter().map(|row| row.cells[index].text());
        let texts: Vec<String> = std::iter::once(column.heading.into()).chain(cells).collect();
        let is_last = index + 1 == table.columns.len();
        let is_left = table.is_text(index);
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        for (line, text) in lines.iter_mut().zip(texts) {
            let room = if length == Length::Page { WIDTH.saturating_sub(line.chars().count() + 2) } else { usize::MAX };
            *line += &match (is_left, is_last) {
                (true, true) => format!("  {}", shortened(&text, room.max(30))),
                (true, false) => format!("  {text}{}", " ".repeat(width - text.chars().count())),
                (false, _) => format!("  {text:>width$}"),
            };
        }
    }
    let more = table.rows.len() - rows.len();
    let flag = if table.name.is_empty() { "--all".into() } else { format!("--table {}", table.name) };
    let hint = if more > 0 { format!(" ({} more: {flag})", units::count(more as u64)) } else { String::new() };
    writeln!(out, "{}{hint}", table.title)?;
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))
}

/// Cuts the middle out, as a long C++ name starts with its function and ends with its line.
pub fn shortened(text: &str, room: usize) -> String {
    let characters: Vec<char> = text.chars().collect();
    if characters.len() <= room {
        return text.into();
    }
    let (head, tail) = (&characters[..room / 2 - 3], &characters[characters.len() - room.div_ceil(2)..]);
    format!("{}...{}", String::from_iter(head), String::from_iter(tail))
}

/// For each function that matches, the tree of its callers.
pub fn write_callers(report: &Report, functions: &Glob, out: &mut dyn Write) -> anyhow::Result<()> {
    let paths: Vec<&Callers> = report.callers.iter().filter(|path| functions.matches(&path.function)).collect();
    anyhow::ensure!(!paths.is_empty(), "no callers of {:?} were recorded", functions.text());
    let mut branches = Vec::new();
    add_branches(paths, 0, &mut branches);
    let (whole, ranks) = (report.rank_seconds(), report.per_rank.len() as f64);
    let table = Table::of("callers", "Callers, innermost first (record with --depth N for more)", branches, 0)
        .column("Time%", |branch| Cell::share_unless_outside(branch.seconds, whole, branch.reaches_outside))
        .column("Time", |branch| Cell::seconds(branch.seconds / ranks, branch.estimated))
        .column("Calls", |branch| Cell::Count(branch.calls))
        .column("Function and callers", |branch| Cell::Text(branch.name.clone()));
    Ok(write_table(&table.build(), Length::Whole, out)?)
}

struct Branch {
    name: String,
    calls: u64,
    seconds: f64,
    estimated: bool,
    reaches_outside: bool,
}

/// Level 0 is the function, and level 1 the innermost frame.
fn add_branches(paths: Vec<&Callers>, level: usize, branches: &mut Vec<Branch>) {
    let mut by_name: indexmap::IndexMap<String, Vec<&Callers>> = Default::default();
    for path in paths.into_iter().filter(|path| level <= path.frames.len()) {
        let name = match level.checked_sub(1) {
            None => path.function.clone(),
            Some(frame) => format!("{}{}", path.frames[frame], if frame < path.wrappers { " [wrapper]" } else { "" }),
        };
        by_name.entry(name).or_default().push(path);
    }
    let seconds = |paths: &[&Callers]| paths.iter().map(|path| path.seconds).sum::<f64>();
    by_name.sort_by(|_, a, _, b| seconds(b).total_cmp(&seconds(a)));
    for (name, paths) in by_name {
        let (calls, estimated) =
            (super::messages::total(paths.iter().map(|it| it.calls)), paths.iter().any(|it| it.estimated));
        let (name, reaches_outside) = ("  ".repeat(level) + &name, paths.iter().any(|it| it.reaches_outside));
        branches.push(Branch { name, calls, seconds: seconds(&paths), estimated, reaches_outside });
        add_branches(paths, level + 1, branches);
    }
}
