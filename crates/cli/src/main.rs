//! The `mpinvtx` command.

mod analysis;
mod commands;
mod comparison;
mod excerpt;
mod input;
mod launch;
mod library;
mod linked;
mod nsight;
mod output;
mod printable;
mod progress;
mod replay;
mod report;
mod standing;
mod symbols;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Records MPI jobs, and says why they are slow.
#[derive(Parser)]
#[command(name = "mpinvtx", version)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Arguments::parse().command.execute().unwrap_or_else(|error| {
        // The reader of our output has seen enough, as with `| head`.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("mpinvtx: {error:#}");
        ExitCode::FAILURE
    })
}
