//! What a process records for all its threads.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::arena::Arena;
use super::state::State;
use super::store::Store;
use super::thread::ThreadWriter;
use crate::block::{Head, NO_THREAD, UNIT, beat, row};
use crate::definitions::{
    Communicator, Identity, Module, ModuleId, Name, NameId, Note, NoteKind, Site, SiteId, Snapshot, World,
};
use crate::event::Table;
use crate::frame::{framed, section};
use crate::wire::Wire;

/// A profile must not grow in a program that makes communicators for ever.
const PROFILE_COMMUNICATORS: usize = 1024;

pub struct Options {
    pub folder: PathBuf,
    /// The size of the log at which the trace ends, in bytes.
    pub trace_limit: u64,
    /// Hears of each kind of trouble once. It must not call the writer.
    pub on_trouble: fn(&Note),
}

impl Options {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), trace_limit: u64::MAX, on_trouble: |_| {} }
    }
}

/// Dropping it without [`finish`](Self::finish) leaves the files as a killed process does.
#[derive(Clone)]
pub struct ProcessWriter(Arc<Mutex<State>>);

impl ProcessWriter {
    pub fn create(options: Options, identity: &Identity) -> io::Result<Self> {
        let host = identity.host.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let store = Store::create(&options.folder, &format!("{host}-{}", identity.pid))?;
        let mut state = State::new(store, options, identity.traced);
        state.define(section::IDENTITY, None, identity);
        state.beats = (0..2).filter_map(|_| state.allocate(Head::new(beat::KIND, NO_THREAD, beat::UNITS), 0)).collect();
        Ok(Self(Arc::new(Mutex::new(state))))
    }

    /// A writer with no files.
    pub fn in_memory(traced: bool) -> io::Result<Self> {
        let state = State::new(Store::new(Arena::default())?, Options::new(""), traced);
        Ok(Self(Arc::new(Mutex::new(state))))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The writer for one more thread. Threads count from 0.
    pub fn thread(&self) -> Option<ThreadWriter> {
        let mut state = self.lock();
        let number = Some(state.threads).filter(|&number| number < NO_THREAD)?;
        state.threads += 1;
        drop(state);
        ThreadWriter::new(self.clone(), number)
    }

    pub fn name(&self, name: Name) -> NameId {
        let (mut state, kind) = (self.lock(), name.kind);
        let (id, is_new) = state.intern(|state| &mut state.names, section::NAME, name);
        state.kinds.extend(is_new.then_some(kind));
        NameId(id)
    }

    pub fn module(&self, module: Module) -> ModuleId {
        ModuleId(self.lock().intern(|state| &mut state.modules, section::MODULE, module).0)
    }

    pub fn site(&self, site: Site) -> SiteId {
        let (mut state, name) = (self.lock(), site.name);
        let (id, is_new) = state.intern(|state| &mut state.sites, section::SITE, site);
        state.site_names.extend(is_new.then_some(name));
        SiteId(id)
    }

    /// Also starts the log, so that it names its rank even if the live file is lost.
    pub fn world(&self, world: &World) {
        let mut state = self.lock();
        state.define(section::WORLD, None, world);
        let written = state.store.append(&[]);
        state.check(written);
    }

    pub fn communicator(&self, communicator: &Communicator) {
        let mut state = self.lock();
        state.communicators += 1;
        if state.is_tracing || state.communicators <= PROFILE_COMMUNICATORS {
            state.define(section::COMMUNICATOR, None, communicator);
        }
    }

    pub fn thread_name(&self, thread: u32, name: &str) {
        self.lock().define(section::THREAD_NAME, Some(thread), &name.to_owned());
    }

    /// A note that was made before is dropped.
    pub fn note(&self, kind: NoteKind, text: &str) {
        self.lock().note(kind, text);
    }

    /// A snapshot that is kept.
    pub fn snapshot(&self, snapshot: &Snapshot) {
        self.lock().define(section::SNAPSHOT, None, snapshot);
    }

    /// A snapshot that the next one replaces.
    pub fn beat(&self, snapshot: &Snapshot) {
        let mut body = Vec::new();
        snapshot.put(&mut body);
        let mut state = self.lock();
        state.beats.reverse();
        if let Some(block) = state.beats.first() {
            block.write(UNIT, &framed(section::SNAPSHOT, 0, &body));
        }
    }

    /// The starts of the MPI calls that began before `ticks` and have not returned.
    pub fn calls_open_before(&self, ticks: u64) -> Vec<u64> {
        let state = self.lock();
        let open = state.mpi_rows.iter().filter_map(|cell| cell.get(row::LAST).checked_sub(row::OPEN));
        open.filter(|&start| start < ticks).collect()
    }

    /// Adds up to six values to the sums under a key.
    pub fn tally(&self, table: Table, thread: Option<u32>, key: u64, values: &[u64]) {
        self.lock().tally(table, thread.map_or(NO_THREAD, |thread| thread as u16), key, values);
    }

    /// Sends the state to the file server, so that other nodes see it. It is slow, and holds up no other thread.
    /// `synced` is the caller's memory of how much of the log has been sent.
    pub fn sync(&self, synced: &mut u64) {
        let state = self.lock();
        let extents = state.store.arena.state.clone();
        let has_grown = std::mem::replace(synced, state.store.log_length) != state.store.log_length;
        let log = state.store.log.as_ref().filter(|_| has_grown).and_then(|log| log.duplicate().ok());
        drop(state);
        let written = log.map_or(Ok(()), |log| log.sync_data());
        extents.into_iter().for_each(|extent| extent.sync());
        self.lock().check(written);
    }

    /// Ends the files. Threads may go on, but nothing more is kept.
    pub fn finish(&self) {
        let mut state = self.lock();
        let written = state.store.seal();
        state.check(written);
        state.is_tracing = false;
    }

    /// The words of each block of the profile.
    pub(crate) fn profile(&self, mut take: impl FnMut(Head, &[u64])) {
        for (head, block) in self.lock().store.arena.blocks.iter().filter(|(head, _)| head.is_profile()) {
            take(*head, &block.words().iter().map(|word| word.load(Relaxed)).collect::<Vec<_>>());
        }
    }
}
