//! Streams the trace of one thread.

use std::fs::File;
use std::ops::Range;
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
}

/// The file is opened anew each time, so that thousands of threads can be read side by side.
fn read(path: &Path, range: Range<u64>) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    File::open(path).and_then(|file| file.read_exact_at(&mut bytes, range.start)).ok().map(|()| bytes)
}

/// A thread's events in the order in which they happened. It holds about 600 KiB.
/// A chunk's checksum is checked when it is reached, and a bad one gives [`Event::Gap`].
///
/// [`read_while`](Self::read_while) and `for_each` are much faster than `next`.
pub struct Events<'a> {
    path: &'a Path,
    chunks: std::slice::Iter<'a, Chunk>,
    /// Where in the file the part of the present chunk lies that the decoder has not had.
    unread: Range<u64>,
    most_held: u64,
    decoder: Decoder,
}

impl<'a> Events<'a> {
    pub(super) fn new(path: &'a Path, chunks: &'a [Chunk]) -> Self {
        Self { path, chunks: chunks.iter(), unread: 0..0, most_held: u64::MAX, decoder: Decoder::new() }
    }

    /// Holds no more than so many bytes of the trace, at the price of reading longer chunks twice.
    pub fn holding(self, bytes: u64) -> Self {
        Self { most_held: bytes.max(1), ..self }
    }

    /// Gives events to `take` until that returns false. It returns false itself at the end of the trace.
    /// For speed, mark the closure `#[inline(always)]`.
    #[inline(always)]
    pub fn read_while(&mut self, mut take: impl FnMut(Event) -> bool) -> bool {
        loop {
            let is_sound = match self.decoder.step(&mut take) {
                Some(Step::GoOn) => continue,
                Some(Step::Stop) => return true,
                Some(Step::NeedsBytes) if self.unread.is_empty() && self.chunks.len() == 0 => return false,
                Some(Step::NeedsBytes) => self.load().is_some(),
                None => false,
            };
            if !is_sound {
                self.unread = 0..0;
                self.decoder.give_up();
                if !take(Event::Gap) {
                    return true;
                }
            }
        }
    }

    #[cold]
    fn load(&mut self) -> Option<()> {
        if !self.unread.is_empty() {
            let piece = read(self.path, self.next_piece())?;
            self.decoder.give(&piece, self.unread.is_empty());
            return Some(());
        }
        let chunk = self.chunks.next()?;
        self.decoder.begin_chunk();
        match chunk {
            Chunk::Logged(header, offset) => {
                self.unread = *offset..offset + chunk.bytes();
                let body = read(self.path, self.unread.clone()).filter(|body| header.vouches_for(body))?;
                let length = self.next_piece().end - offset;
                self.decoder.give(&body[..length as usize], self.unread.is_empty());
            }
            Chunk::Live(bytes) => self.decoder.give(bytes, true),
            Chunk::Lost => return None,
        }
        Some(())
    }

    fn next_piece(&mut self) -> Range<u64> {
        let end = self.unread.start.saturating_add(self.most_held).min(self.unread.end);
        std::mem::replace(&mut self.unread.start, end)..end
    }
}

impl Iterator for Events<'_> {
    type Item = Event;

    #[inline(always)]
    fn next(&mut self) -> Option<Event> {
        let mut found = None;
        self.read_while(|event| found.replace(event).is_some());
        found
    }

    #[inline(always)]
    fn for_each<F: FnMut(Event)>(mut self, mut take: F) {
        self.read_while(
            #[inline(always)]
            |event| {
                take(event);
                true
            },
        );
    }
}
