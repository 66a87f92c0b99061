//! Books sampled addresses as places in files.
//!
//! The watch never asks the loader: a child that was forked just then would find the loader's lock held for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpinvtx_format::{Frame, ModuleId, NoteKind, Table};

use crate::loader::Loaded;
use crate::sinks::recorder::{CodeFile, Recorder};

/// Later places are booked to their file alone, so that the profile of a long job stays small.
const MOST_PLACES: usize = 1 << 16;

struct Segment {
    start: usize,
    base: usize,
    file: CodeFile,
    /// From its first sample on.
    module: Option<ModuleId>,
}

struct Known {
    /// By their ends. One that has been unloaded stays until another takes its place.
    segments: BTreeMap<usize, Segment>,
    places: BTreeSet<u64>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> = Mutex::new(Known { segments: BTreeMap::new(), places: BTreeSet::new() });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn note_objects(loaded: &Loaded) {
    let segments = &mut known().segments;
    let is_first = segments.is_empty();
    for object in loaded.objects.iter().filter(|object| is_first || object.is_new) {
        let is_code = |header: &&libc::Elf64_Phdr| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_X != 0;
        for code in object.headers.iter().filter(is_code).map(|header| object.span(header)) {
            while let Some((&end, _)) = segments.range(code.start + 1..).next().filter(|(_, it)| it.start < code.end) {
                segments.remove(&end);
            }
            let segment = Segment { start: code.start, base: object.base, file: CodeFile::of(object), module: None };
            segments.insert(code.end, segment);
        }
    }
}

pub fn book(recorder: &Recorder, mut addresses: Vec<usize>, period_ns: u64) {
    let mut known = known();
    addresses.sort_unstable();
    for same in addresses.chunk_by(|a, b| a == b) {
        let mut frame = known.frame(recorder, same[0]).unwrap_or(Frame::NOWHERE);
        if known.places.len() < MOST_PLACES {
            known.places.insert(frame.key());
        } else if !known.places.contains(&frame.key()) {
            frame.address = 0;
            let text = format!("past {MOST_PLACES} different addresses, samples name only their program or library");
            recorder.writer.note(NoteKind::Coarse, &text);
        }
        let samples = same.len() as u64;
        recorder.writer.tally(Table::Samples, None, frame.key(), &[samples, samples * period_ns]);
    }
}

impl Known {
    fn frame(&mut self, recorder: &Recorder, address: usize) -> Option<Frame> {
        let (_, segment) =
            self.segments.range_mut(address.checked_add(1)?..).next().filter(|it| it.1.start <= address)?;
        let module = *segment.module.get_or_insert_with(|| recorder.module(&segment.file));
        Some(Frame { module, address: address.wrapping_sub(segment.base) as u64 })
    }
}
