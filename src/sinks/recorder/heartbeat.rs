//! A thread that gives signs of life, so that the files say how long a call has hung, for whom, and when a process died.

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use mpinvtx_format::{Moment, NoteKind};

use super::Recorder;
use crate::event::{self, Thread};
use crate::{mpi, process};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const HANG_MICROSECONDS: u64 = 20_000;
const SYNC_EVERY: Duration = Duration::from_secs(3);

pub fn start(recorder: &'static Recorder) {
    let started = match crate::sources::extras::has_race_detector() {
        true => Err(std::io::Error::other("the program runs under ThreadSanitizer")),
        false => process::spawn("mpinvtx-beat", || beat(recorder)),
    };
    if let Err(error) = started {
        let text = format!("no thread could be started ({error}), so the length of an open call is unknown");
        recorder.writer.note(NoteKind::Coarse, &text);
    }
}

fn beat(recorder: &Recorder) {
    let (started, is_shared) = (Instant::now(), !is_on_this_node(&recorder.settings.folder));
    let (mut last_sync, mut synced_bytes, mut explained) = (started, 0, Vec::new());
    while !recorder.usage.has_main_ended() {
        std::thread::sleep((started.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        crate::sources::functions::counts(|name, calls| recorder.untimed(name, calls));
        recorder.writer.beat(&recorder.usage.snapshot(Moment::Beat));
        let hanging = recorder.writer.calls_open_before(event::now().saturating_sub(event::roughly(HANG_MICROSECONDS)));
        if hanging.iter().any(|start| !explained.contains(start)) {
            event::visit_others(note_what_is_awaited);
        }
        explained = hanging;
        if is_shared && last_sync.elapsed() >= SYNC_EVERY {
            recorder.writer.sync(&mut synced_bytes);
            last_sync = Instant::now();
        }
    }
}

fn note_what_is_awaited(thread: &mut Thread) {
    if let Some((records, row)) = mpi::awaited(thread).zip(thread.sinks.recorder.as_mut()) {
        row.awaits(&records);
    }
}

/// Every reader of a local file system goes through our page cache, so writing it out would only cost time.
fn is_on_this_node(folder: &Path) -> bool {
    use libc::{BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC, XFS_SUPER_MAGIC};
    let path = CString::new(folder.as_os_str().as_bytes()).unwrap_or_default();
    let mut facts = MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: the path is a C string, and zeros are a valid answer if the call fails.
    let kind = unsafe {
        libc::statfs(path.as_ptr(), facts.as_mut_ptr());
        facts.assume_init().f_type
    };
    [EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC].contains(&kind)
}
