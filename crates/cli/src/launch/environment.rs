//! The environment of a job, and its way to other nodes.
//!
//! Hydra and Slurm pass on everything unless told not to. Open MPI passes on only `OMPI_` variables, and refuses a job
//! in which two lists of further ones meet. So the settings travel under that prefix, and `mpinvtx rank` unpacks them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::ensure;
use mpinvtx_settings::variables::ALL;

use crate::library;

pub const PRELOAD: &str = "LD_PRELOAD";
const OPEN_MPI_AGENTS: [&str; 2] = ["OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"];

/// Only for use before the command starts a thread.
pub fn set(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var(name, value) }
}

/// A list of preloads with ours first, and no second copy of it.
pub fn with_library(library: &Path, preloads: &OsStr) -> OsString {
    let others = preloads.as_bytes().split(|byte| b": ".contains(byte)).map(OsStr::from_bytes);
    let others = others.filter(|other| Path::new(other).file_name().is_some_and(|name| name != library::FILE_NAME));
    [library.as_os_str()].into_iter().chain(others).collect::<Vec<_>>().join(":".as_ref())
}

pub fn preload(library: &Path) -> anyhow::Result<()> {
    let has_separator = library.as_os_str().as_bytes().iter().any(|byte| b": ".contains(byte));
    ensure!(!has_separator, "{PRELOAD} cannot hold a path with a blank or a colon: move {}", library.display());
    set(PRELOAD, with_library(library, &std::env::var_os(PRELOAD).unwrap_or_default()));
    Ok(())
}

/// A launcher's list of variables to pass on, with ours in it.
pub fn with_our_variables(list: &str) -> String {
    if list.split(',').any(|item| item.eq_ignore_ascii_case("all")) {
        return list.into();
    }
    let theirs = list.split(',').filter(|item| !item.is_empty() && !item.eq_ignore_ascii_case("none"));
    let ours = ALL.iter().filter(|variable| variable.raw().is_some()).map(|variable| variable.name);
    // Theirs come last, so that a value which they give wins.
    ours.chain([PRELOAD]).chain(theirs).collect::<Vec<_>>().join(",")
}

pub fn send_to_other_nodes() -> anyhow::Result<()> {
    for (variable, value) in ALL.iter().filter_map(|variable| Some((variable, variable.raw()?))) {
        set(format!("OMPI_{}", variable.name), value);
    }
    let agent = format!("{} rank --", std::env::current_exe()?.display());
    for name in OPEN_MPI_AGENTS {
        let theirs = std::env::var(name).unwrap_or_default();
        set(name, format!("{agent} {}", theirs.trim_start_matches(&agent)).trim_end());
    }
    // `sbatch --export=NONE` leaves this for the steps of the job.
    if let Ok(list) = std::env::var("SLURM_EXPORT_ENV") {
        set("SLURM_EXPORT_ENV", with_our_variables(&list));
    }
    Ok(())
}

/// A value that the rank has been given itself stays.
pub fn unpack_on_this_node() {
    for variable in ALL.iter().filter(|variable| variable.raw().is_none()) {
        std::env::var_os(format!("OMPI_{}", variable.name)).into_iter().for_each(|value| set(variable.name, value));
    }
}
