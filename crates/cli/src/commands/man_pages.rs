//! `mpinvtx man-pages`, for the installer: a page for the command, and one for each of its own.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Arguments {
    folder: PathBuf,
}

pub fn execute(Arguments { folder }: Arguments) -> anyhow::Result<ExitCode> {
    clap_mangen::generate_to(crate::Arguments::command(), &folder)
        .with_context(|| format!("cannot write into {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
