//! The libraries that a program is linked to.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// In the order in which the loader searches them; for one that it does not find, the name. None for a static program.
pub fn libraries(program: &Path) -> Vec<Result<PathBuf, String>> {
    let mut ldd = Command::new("ldd");
    let output = ldd.arg("--").arg(program).env_remove("LD_PRELOAD").stdin(Stdio::null()).output();
    let library = |line: &str| {
        // A library that is linked by its path has no arrow, and the vDSO has no path.
        let (name, place) = line.split_once(" => ").unwrap_or((line, line));
        match place.rsplit_once(" (") {
            Some((path, _)) => path.contains('/').then(|| Ok(path.into())),
            None => (name != line).then(|| Err(name.to_owned())),
        }
    };
    String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default())
        .lines()
        .map(str::trim)
        .filter_map(library)
        .collect()
}
