//! Records a profile or a trace into a run folder. The files are made at the first event, so a shell gets none.

mod code;
mod heartbeat;
mod lane;
mod sites;
mod unwind;
mod usage;

use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use mpinvtx_format::write::{Options, ProcessWriter};
use mpinvtx_format::{self as format, Moment, NameId, Note, NoteKind, Site, SiteId, World};
use mpinvtx_settings::recording::{Mode, Recording};
use mpinvtx_settings::{job_key, launcher_rank, variables};

pub use self::code::{Object as CodeFile, function_at};
pub use self::lane::Row;
use self::usage::Usage;
use crate::event::{self, Group, Kind, Name};
use crate::process::{self, Identity};
use crate::say;

static SETTINGS: OnceLock<Recording> = OnceLock::new();
/// None where the files could not be made.
static RECORDER: OnceLock<Option<Recorder>> = OnceLock::new();
/// Notes from before the first event.
static EARLY_NOTES: Mutex<Vec<Note>> = Mutex::new(Vec::new());

pub struct Recorder {
    pub writer: ProcessWriter,
    settings: &'static Recording,
    usage: Usage,
}

/// A name's id, and that of its site with no place.
#[derive(Default)]
pub struct Handle {
    name: OnceLock<NameId>,
    site: OnceLock<SiteId>,
    /// The untimed calls that are in the profile.
    untimed: AtomicU64,
}

/// Reads the settings, and tells whether there is to be a recording.
pub fn start() -> bool {
    let mut problems = Vec::new();
    let is_on = Recording::from_environment(&mut problems).is_some_and(|settings| SETTINGS.set(settings).is_ok());
    problems.into_iter().for_each(|problem| say::for_job(format!("{problem}; the default is used")));
    is_on
}

pub fn is_on() -> bool {
    SETTINGS.get().is_some()
}

pub fn is_tracing() -> bool {
    SETTINGS.get().is_some_and(|settings| settings.mode == Mode::Trace)
}

/// The recorder, if it has had an event.
pub fn running() -> Option<&'static Recorder> {
    RECORDER.get()?.as_ref()
}

/// The recorder, which starts now if it has not yet.
fn started() -> Option<&'static Recorder> {
    let settings = SETTINGS.get()?;
    let mut is_new = false;
    let create = || {
        is_new = true;
        process::contained(|| Recorder::create(settings))?
    };
    let recorder = RECORDER.get_or_init(create).as_ref()?;
    if is_new {
        let notes = std::mem::take(&mut *EARLY_NOTES.lock().unwrap_or_else(PoisonError::into_inner));
        notes.iter().for_each(|note| recorder.writer.note(note.kind, &note.text));
        heartbeat::start(recorder);
    }
    Some(recorder)
}

/// Leaves a sentence for the reader of the report. It starts no recording.
pub fn note(kind: NoteKind, text: &str) {
    let mut early = EARLY_NOTES.lock().unwrap_or_else(PoisonError::into_inner);
    match running() {
        Some(recorder) => recorder.writer.note(kind, text),
        None => early.extend(is_on().then(|| Note { kind, text: text.into() })),
    }
}

pub fn identified(identity: Identity) {
    let Some(recorder) = started() else { return };
    recorder.usage.follow_this_thread();
    let size = identity.size.or_else(mpinvtx_settings::launcher_size).unwrap_or(1).max(identity.rank + 1);
    recorder.writer.world(&World {
        rank: identity.rank,
        size,
        spawned: identity.is_spawned,
        library: identity.library.into(),
        main_thread: event::with_thread(|thread| thread.sinks.recorder.as_mut()?.number()).flatten().unwrap_or(0),
        affinity: usage::affinity(),
    });
    recorder.snapshot(Moment::Init);
}

pub fn finalizing() {
    running().inspect(|recorder| recorder.snapshot(Moment::Finalize));
}

pub fn flushed(reason: event::Flush) {
    extern "C" fn finish() {
        process::contained(|| {
            event::flush_all(event::Flush::Now);
            let recorder = running()?;
            recorder.snapshot(Moment::Exit);
            event::untraced(|| recorder.writer.finish());
            Some(())
        });
    }
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(), argument: usize, object: usize) -> libc::c_int;
    }
    let Some(recorder) = running() else { return };
    recorder.writer.beat(&recorder.usage.snapshot(Moment::Beat));
    if reason == event::Flush::Last {
        // Other libraries' destructors come after ours, and may finalize MPI. A handler added now follows them all.
        // SAFETY: the handler ignores its argument, and this library is never unloaded.
        unsafe { __cxa_atexit(finish, 0, 0) };
    }
}

impl Recorder {
    fn create(settings: &'static Recording) -> Option<Self> {
        let usage = Usage::new();
        let start = usage.snapshot(Moment::Start);
        let traced = settings.mode == Mode::Trace;
        let identity = format::Identity {
            release: env!("CARGO_PKG_VERSION").into(),
            host: usage::host_name(),
            pid: std::process::id(),
            program: std::env::current_exe().unwrap_or_default(),
            label: settings.label.clone(),
            job_key: job_key().unwrap_or(0),
            launcher_rank: launcher_rank(),
            clock: usage::clock_id(),
            traced,
            host_cpus: usage::host_cpus(),
            ticks_per_call: lane::measure_cost(traced).unwrap_or(0),
        };
        let (folder, trace_limit) = (settings.folder.clone(), settings.trace_limit);
        let on_trouble = |note: &Note| tell_once(note.kind, note.text.clone());
        let writer = ProcessWriter::create(Options { folder, trace_limit, on_trouble }, &identity);
        let refused = |error| format!("cannot record into {}: {error}; the job runs on", settings.folder.display());
        let writer = writer.map_err(|error| tell_once(NoteKind::Lost, refused(error))).ok()?;
        if let Some(ranks) = variables::RANKS.text() {
            writer.note(NoteKind::RankSelection, &ranks);
        }
        // The second gives the rate of the clock, however soon the process dies.
        writer.snapshot(&start);
        writer.beat(&usage.snapshot(Moment::Beat));
        Some(Self { writer, settings, usage })
    }

    fn snapshot(&self, moment: Moment) {
        self.writer.snapshot(&self.usage.snapshot(moment));
    }

    #[inline]
    pub fn name(&self, name: &Name) -> NameId {
        *name.handles.recorder.name.get_or_init(|| {
            let text = name.text.to_string_lossy();
            self.writer.name(match name.kind {
                Kind::Mpi(group) => format::Name::mpi(&text, stored_group(group)),
                Kind::Marker => format::Name::new(&text, format::Kind::Region),
                Kind::Function => format::Name::new(&text, format::Kind::Function),
                Kind::OpenMp => format::Name::new(&text, format::Kind::OpenMp),
                Kind::Io => format::Name::new(&text, format::Kind::Io),
            })
        })
    }

    /// `calls` is the total so far.
    fn untimed(&self, name: &Name, calls: u64) {
        let new = calls.saturating_sub(name.handles.recorder.untimed.fetch_max(calls, Ordering::Relaxed));
        self.writer.tally(format::Table::UntimedCalls, None, self.name(name).0.into(), &[new]);
    }

    #[inline]
    fn placeless_site(&self, name: &Name) -> SiteId {
        *name.handles.recorder.site.get_or_init(|| self.writer.site(Site { name: self.name(name), ..Site::default() }))
    }
}

fn stored_group(group: Group) -> format::Group {
    use format::Group::{Collective, Comm, Init, Io, Local, P2p, Rma, Spawn, Wait};
    [Init, P2p, Wait, Collective, Rma, Io, Comm, Spawn, Local][group as usize]
}

/// Trouble may strike any rank or all. The one that makes the link speaks, or rank 0 where none can be made.
fn tell_once(kind: NoteKind, text: String) {
    let link = SETTINGS.get().zip(job_key()).map(|(it, key)| it.folder.join(format!(".told-{key:x}-{}", kind as u8)));
    match link.map(|link| symlink(".", link)) {
        Some(Ok(())) => say::now(text),
        Some(Err(error)) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
        _ if launcher_rank().unwrap_or(0) == 0 => say::now(text),
        _ => {}
    }
}
