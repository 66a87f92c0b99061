//! Where a command's result goes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::ValueEnum;
use serde::Serialize;

#[derive(clap::Args)]
pub struct Output {
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    /// The format that was asked for, else the one that the file's ending names.
    pub fn format<F: ValueEnum>(&self, asked_for: Option<F>) -> Option<F> {
        asked_for.or_else(|| F::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok())
    }

    /// An earlier file is left alone if `render` fails.
    pub fn write(&self, render: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let mut bytes = Vec::new();
        render(&mut bytes)?;
        match self.output.as_ref().filter(|path| path.as_os_str() != "-") {
            Some(path) if holds_data(path) => {
                bail!("{} exists and is no earlier report: choose another path, or remove it yourself", path.display())
            }
            Some(path) => std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display())),
            None => match io::stdout().write_all(&bytes) {
                // The reader has seen enough, and the command still has its status to give.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                written => Ok(written?),
            },
        }
    }
}

/// Reports are text, and recordings are not. `-o rank*.nsys-rep` would otherwise replace the first of them.
fn holds_data(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).is_ok()
        && start.iter().any(|byte| *byte < b' ' && !byte.is_ascii_whitespace())
}

pub fn write_json(model: &impl Serialize, out: &mut dyn Write) -> anyhow::Result<()> {
    Ok(writeln!(out, "{}", serde_json::to_string_pretty(model)?)?)
}
