//! Finds the library that belongs to this command.

use std::path::PathBuf;

use anyhow::Context;

pub const FILE_NAME: &str = "libmpinvtx.so";

/// It lies beside the command in a build, and in `../lib` once installed.
pub fn find() -> anyhow::Result<PathBuf> {
    let command = std::env::current_exe().context("cannot find this command's own path")?;
    let folder = command.parent().unwrap_or(&command);
    let places = [folder.join(FILE_NAME), folder.with_file_name("lib").join(FILE_NAME)];
    let found = places.iter().find(|path| path.is_file()).cloned();
    found.with_context(|| format!("found neither {} nor {}", places[0].display(), places[1].display()))
}
