//! One module for each command. Each has its `Arguments` and an `execute`.

mod status;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which call each rank is in, while a job runs or after it died
    Status(status::Arguments),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Status(arguments) => status::execute(arguments),
        }
    }
}
