//! `mpinvtx status`: where each rank is.

use std::io::Write;
use std::process::ExitCode;

use crate::input::Input;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    for process in &arguments.input.open()?.processes {
        for row in process.threads.iter().filter_map(|thread| thread.open_rows().pop()) {
            writeln!(out, "rank {} is in {}", process.rank(), process.site_name(row.site).text)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
