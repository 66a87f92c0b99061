//! Streams the trace of one thread.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::event::Event;
use crate::frame::FrameHeader;
use crate::trace::decode::{Decoder, Step};

#[derive(Clone, Debug)]
pub(super) enum Chunk {
    /// With the offset of its body.
    Logged(FrameHeader, u64),
    /// Copied out of the live file.
    Live(Vec<u8>),
    Lost,
}

impl Chunk {
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Logged(header, _) => header.length.into(),
            Self::Live(bytes) => bytes.len() as u64,
            Self::Lost => 0,
        }
    }

    /// The file is opened anew each time, so that thousands of threads can be read side by side.
    fn load(&self, path: &Path, body: &mut Vec<u8>) -> bool {
        match self {
            Self::Logged(header, offset) => {
                body.resize(header.length as usize, 0);
                File::open(path).and_then(|file| file.read_exact_at(body, *offset)).is_ok() && header.vouches_for(body)
            }
            Self::Live(bytes) => {
                body.clone_from(bytes);
                true
            }
            Self::Lost => false,
        }
    }
}

/// A thread's events in the order in which they happened. It holds about 600 KiB.
/// A chunk's checksum is checked when it is reached, and a bad one gives [`Event::Gap`].
pub struct Events<'a> {
    path: &'a Path,
    chunks: std::slice::Iter<'a, Chunk>,
    decoder: Decoder,
    bytes_read: u64,
}

impl<'a> Events<'a> {
    pub(super) fn new(path: &'a Path, chunks: &'a [Chunk]) -> Self {
        Self { path, chunks: chunks.iter(), decoder: Decoder::new(), bytes_read: 0 }
    }

    /// Grows to [`Process::trace_bytes`](super::Process::trace_bytes) over all threads, for a progress bar.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// Whether the next chunk is sound, or None at the end.
    #[cold]
    fn load(&mut self) -> Option<bool> {
        let chunk = self.chunks.next()?;
        self.bytes_read += chunk.bytes();
        Some(chunk.load(self.path, self.decoder.next_chunk()))
    }
}

impl Iterator for Events<'_> {
    type Item = Event;

    #[inline(always)]
    fn next(&mut self) -> Option<Event> {
        loop {
            match self.decoder.step() {
                Some(Step::Event(event)) => return Some(event),
                Some(Step::Skipped) => {}
                Some(Step::EndOfChunk) if self.load()? => {}
                _ => {
                    self.decoder.give_up();
                    return Some(Event::Gap);
                }
            }
        }
    }
}
