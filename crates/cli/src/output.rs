//! Where a command's result goes.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;

#[derive(clap::Args)]
pub struct Output {
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    /// In lower case.
    pub fn extension(&self) -> Option<String> {
        Some(self.output.as_ref()?.extension()?.to_string_lossy().to_lowercase())
    }

    /// An earlier file is left alone if `render` fails.
    pub fn write(&self, render: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let mut bytes = Vec::new();
        render(&mut bytes)?;
        match self.output.as_ref().filter(|path| path.as_os_str() != "-") {
            Some(path) => std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display())),
            None => Ok(std::io::stdout().write_all(&bytes)?),
        }
    }
}
