//! Makes runs up, and asks the command about them.

use std::process::{Command, Output};

use mpinvtx_format::synthetic::{Job, Rank};
use mpinvtx_format::{Group, Kind, Name, Record};
use serde_json::Value;
use tempfile::TempDir;

pub const MS: u64 = 1_000_000;

pub struct Run(TempDir);

impl Run {
    /// A profile. `play` starts a rank from the job and ends it.
    pub fn with_job(size: u32, play: impl Fn(u32, &mut Job)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut job = Job::new(folder.path(), size);
        job.identity.traced = false;
        (0..size).for_each(|rank| play(rank, &mut job));
        Self(folder)
    }

    /// A profile of one second.
    pub fn new(size: u32, play: impl Fn(u32, &mut Rank)) -> Self {
        Self::with_job(size, |number, job| {
            let mut rank = job.rank(number).unwrap();
            play(number, &mut rank);
            rank.finalize(1000 * MS);
        })
    }

    /// Each rank works for its milliseconds, and waits for the rest of the second.
    pub fn of_work(work: &[u64]) -> Self {
        Self::new(work.len() as u32, |number, rank| step(rank, work[number as usize], 1000))
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn report(&self, options: &[&str]) -> String {
        let output = mpinvtx(&[&["report", self.path()], options].concat());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.report(&["--format", "json"])).unwrap()
    }
}

pub fn mpinvtx(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_mpinvtx")).args(arguments).output().unwrap()
}

/// The region `solve` until `work`, then an allreduce until `end`, in milliseconds.
pub fn step(rank: &mut Rank, work: u64, end: u64) {
    region(rank, "solve", 0, work, |_| {});
    allreduce(rank, work, end);
}

pub fn allreduce(rank: &mut Rank, start: u64, end: u64) {
    let site = rank.site(Name::mpi("MPI_Allreduce", Group::Collective), 0x1001);
    rank.call(site, start * MS..end * MS, &[Record::collective(0, -1, 8, 8)]);
}

pub fn region(rank: &mut Rank, name: &str, start: u64, end: u64, inside: impl FnOnce(&mut Rank)) {
    rank.thread.enter(rank.site(Name::new(name, Kind::Region), 0), start * MS);
    inside(rank);
    rank.thread.leave(end * MS);
}

pub fn named<'a>(model: &'a Value, name: &str) -> &'a Value {
    model["functions"].as_array().unwrap().iter().find(|function| function["name"] == name).expect(name)
}

#[track_caller]
pub fn assert_near(row: &Value, expected: &[(&str, f64)]) {
    for &(key, number) in expected {
        assert!(row[key].as_f64().is_some_and(|found| (found - number).abs() < 1e-9), "{key} is not {number}: {row}");
    }
}

/// Undoes the wrapping of lines.
pub fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
