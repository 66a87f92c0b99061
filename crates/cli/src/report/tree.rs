//! The times in one thread's call tree.

use mpinvtx_format::read::{Process, Row, Thread};
use mpinvtx_format::{Group, Kind};

#[derive(Clone, Copy, Default)]
pub struct RowTicks {
    /// With its failed polls, and with a call that has not returned.
    pub inclusive: u64,
    pub children: u64,
    /// In the outermost MPI calls below it.
    pub mpi: u64,
}

pub struct Tree {
    /// One for each of the thread's rows.
    pub rows: Vec<RowTicks>,
    /// In the outermost MPI calls, without init and finalize.
    pub mpi_ticks: u64,
    pub has_estimates: bool,
    /// Whether each row's children are known.
    pub is_whole: bool,
}

impl Tree {
    /// `end` is the process's last sign of life.
    pub fn new(process: &Process, thread: &Thread, end: u64) -> Self {
        let rows = vec![RowTicks::default(); thread.rows.len()];
        let mut tree = Self { rows, mpi_ticks: 0, has_estimates: false, is_whole: true };
        // Children come after their parents, so each row is whole when it is reached.
        for (index, row) in thread.rows.iter().enumerate().rev() {
            let (name, inclusive) = (process.site_name(row.site), inclusive_ticks(row, end));
            let is_outermost_mpi = name.kind == Kind::Mpi && !row.in_mpi && name.group != Group::Init;
            if is_outermost_mpi {
                tree.mpi_ticks = tree.mpi_ticks.saturating_add(inclusive);
                tree.has_estimates |= row.polls.calls > 0;
            }
            tree.is_whole &= !row.detached;
            tree.rows[index].inclusive = inclusive;
            let mpi = match name.kind {
                Kind::Mpi if name.group == Group::Init => 0,
                Kind::Mpi => inclusive,
                _ => tree.rows[index].mpi,
            };
            if let Some(parent) = row.parent.and_then(|parent| tree.rows.get_mut(parent as usize)) {
                parent.children = parent.children.saturating_add(inclusive);
                parent.mpi = parent.mpi.saturating_add(mpi);
            }
        }
        tree
    }
}

fn inclusive_ticks(row: &Row, end: u64) -> u64 {
    let open = row.open_since.map_or(0, |since| end.saturating_sub(since));
    row.ticks.saturating_add(row.polls.ticks).saturating_add(open)
}
