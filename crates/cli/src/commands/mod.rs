//! One module for each command. Each has its `Arguments` and an `execute`.

mod functions;
mod status;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which call each rank is in, while a job runs or after it died
    Status(status::Arguments),
    /// List the functions of a program that can be traced, and say why others cannot
    Functions(functions::Arguments),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Status(arguments) => status::execute(arguments),
            Self::Functions(arguments) => functions::execute(arguments),
        }
    }
}
