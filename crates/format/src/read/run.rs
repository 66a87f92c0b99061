//! A whole run folder.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::jobs::{Job, sort_into_jobs};
use super::process::Process;
use crate::frame::{LOG_EXTENSION, VERSION};

#[derive(Debug)]
pub enum Error {
    Io(PathBuf, io::Error),
    /// A file in a later version of the format.
    Newer(PathBuf, u32),
    /// A file that is too damaged to say whose it is.
    Nameless(PathBuf),
    /// A folder with no file of ours.
    Empty(PathBuf),
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(path, error) => write!(out, "cannot read {}: {error}", path.display()),
            Self::Newer(path, version) => write!(
                out,
                "{} has format version {version}, and this mpinvtx reads up to version {VERSION}: use a newer mpinvtx",
                path.display()
            ),
            Self::Nameless(path) => write!(out, "{} is empty or damaged, and names no process", path.display()),
            Self::Empty(path) => write!(out, "{} holds no recorded run", path.display()),
        }
    }
}

impl std::error::Error for Error {}

#[derive(Debug)]
pub struct Run {
    /// In the order in which they started, and never empty. A spawned world is a job of its own.
    pub jobs: Vec<Job>,
    /// Why files were left out.
    pub unreadable: Vec<Error>,
}

/// The logs in a folder, one for each process.
pub fn process_files(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| Error::Io(folder.into(), error))?;
    // Copying from macOS adds a hidden `._NAME` beside each file.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == LOG_EXTENSION) && !is_hidden(path));
    paths.sort();
    Ok(paths)
}

impl Run {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        Self::open_files(folder, &process_files(folder)?)
    }

    /// Opens some of the folder's [`process_files`], on all cores.
    pub fn open_files(folder: &Path, paths: &[PathBuf]) -> Result<Self, Error> {
        let share = paths.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(16);
        let opened: Vec<Result<Process, Error>> = std::thread::scope(|scope| {
            let open = |paths: &[PathBuf]| paths.iter().map(|path| Process::open(path)).collect::<Vec<_>>();
            let workers: Vec<_> = paths.chunks(share).map(|paths| scope.spawn(move || open(paths))).collect();
            workers.into_iter().flat_map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
        });
        let (mut processes, mut unreadable) = (Vec::new(), Vec::new());
        for process in opened {
            match process {
                Ok(process) => processes.push(process),
                Err(error @ Error::Newer(..)) => return Err(error),
                Err(error) => unreadable.push(error),
            }
        }
        if processes.is_empty() {
            return Err(unreadable.pop().unwrap_or_else(|| Error::Empty(folder.into())));
        }
        Ok(Self { jobs: sort_into_jobs(processes), unreadable })
    }

    /// The index of the job that a user most likely means: the latest MPI job that was not spawned.
    pub fn main_job(&self) -> usize {
        let preference = |&index: &usize| (self.jobs[index].uses_mpi(), !self.jobs[index].is_spawned(), index);
        (0..self.jobs.len()).max_by_key(preference).unwrap_or(0)
    }
}
