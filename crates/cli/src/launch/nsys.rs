//! Puts each rank under an nsys of its own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::command_line::{find_program, is_launcher, program_positions};

pub const REPORT_EXTENSION: &str = "nsys-rep";

/// The command to run in place of `words`. `rank` is None outside a launcher.
pub fn wrap(words: &[OsString], folder: &Path, rank: Option<u32>) -> anyhow::Result<Vec<OsString>> {
    let nsys =
        find_program("nsys".as_ref()).context("--nsys needs nsys on the path; leave it out to record without")?;
    let mut words = words.to_vec();
    if is_launcher(&words[0]) {
        let positions = program_positions(&words);
        ensure!(
            !positions.is_empty(),
            "found no program in the launcher's arguments: put `mpinvtx run --nsys` before it"
        );
        let ourselves = [std::env::current_exe()?.into(), "run".into(), "--nsys".into(), "--".into()];
        positions.into_iter().rev().for_each(|at| drop(words.splice(at..at, ourselves.clone())));
        return Ok(words);
    }
    let report = free_name(folder, &rank.map_or("all".into(), |rank| format!("rank{rank}")));
    // Several nsys that sample on one node make each other fail. A percent sign would start a pattern.
    let options = ["profile", "--trace=nvtx,cuda", "--sample=none", "--cpuctxsw=none", "--output"];
    let report = report.to_string_lossy().replace('%', "%%");
    Ok([nsys.into()].into_iter().chain(options.map(OsString::from)).chain([report.into()]).chain(words).collect())
}

fn free_name(folder: &Path, stem: &str) -> PathBuf {
    let name = |attempt| folder.join(if attempt == 1 { stem.into() } else { format!("{stem}-{attempt}") });
    (1..).map(name).find(|name| !name.with_extension(REPORT_EXTENSION).exists()).unwrap_or_default()
}
