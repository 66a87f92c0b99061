//! `mpinvtx report`: where the time went, and why.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use clap::ValueEnum;
use mpinvtx_settings::{Glob, did_you_mean};

use crate::analysis::{self, Depth};
use crate::nsight::Opened;
use crate::output::{Output, write_json};
use crate::replay::Scope;
use crate::report::text::{self, Length};
use crate::report::{Report, callers, csv, html, tables};
use crate::symbols::SymbolOptions;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    #[value(alias = "htm")]
    Html,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mpinvtx report my-run
  mpinvtx report my-run -o report.html
  mpinvtx report my-run --table call_sites --format csv
  mpinvtx report my-run --from 10s --to 20s")]
pub struct Arguments {
    /// The folder of a recorded run; or Nsight Systems reports (.nsys-rep, .sqlite), or a folder of them
    #[arg(value_name = "DIR|REPORT", required = true)]
    input: Vec<PathBuf>,
    /// Which of the input's jobs, counted from 1 [default: the latest that was not spawned]
    #[arg(long, value_name = "N")]
    job: Option<usize>,
    /// [default: by the ending of the output file, else text]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    output: Output,
    /// Show every row and column of every table, not one page
    #[arg(long, group = "view")]
    all: bool,
    /// Show one whole table, as text or CSV: functions, call_sites, per_rank, matrix, sizes and others
    #[arg(long, value_name = "NAME", group = "view")]
    table: Option<String>,
    /// Show who calls each function, or those that match a name or glob
    #[arg(long, value_name = "FUNCTION", num_args = 0..=1, default_missing_value = "*", group = "view")]
    callers: Option<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    symbols: SymbolOptions,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let format = arguments.output.format(arguments.format).unwrap_or(Format::Text);
    if arguments.table.is_some() && !matches!(format, Format::Text | Format::Csv) {
        bail!("--table is for text and CSV; the other formats hold every table");
    }
    if arguments.callers.is_some() && format != Format::Text {
        bail!("--callers is for text; the JSON holds `callers`, and so does `--format csv --table callers`");
    }
    let symbols = arguments.symbols.open()?;
    let mut input = Opened::new(&arguments.input, arguments.job)?;
    let depth = if format == Format::Html { Depth::Timeline } else { Depth::Figures };
    let report = analysis::report(&mut input.job, &arguments.scope, &symbols, depth)?;
    let report = input.finish(report);
    let table = arguments.table.as_ref().map(|name| name.trim().to_lowercase().replace('-', "_"));
    arguments.output.write(|out| match (format, &table, &arguments.callers) {
        (Format::Json, ..) => write_json(&report.with_sampled_functions(), out),
        (Format::Html, ..) => html::write(&report, out),
        (Format::Csv, ..) => csv::write(&report.with_sampled_functions(), table.as_deref().unwrap_or("functions"), out),
        (Format::Text, Some(name), _) => write_table(&report, name, out),
        (Format::Text, _, Some(functions)) => callers::write(&report, &Glob::new(functions.trim()), out),
        (Format::Text, ..) => Ok(text::write(&report, if arguments.all { Length::Whole } else { Length::Page }, out)?),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn write_table(report: &Report, name: &str, out: &mut dyn Write) -> anyhow::Result<()> {
    let tables = tables::all(report);
    let Some(table) = tables.iter().find(|table| table.name == name) else {
        let names: Vec<&str> = tables.iter().map(|table| table.name).collect();
        let hint = did_you_mean(name, names.iter().copied(), "");
        bail!("there is no table {name:?}{hint}; this run has {}", names.join(", "));
    };
    Ok(text::write_table(table, Length::Whole, out)?)
}
