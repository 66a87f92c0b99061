//! Finished ranges that wait to be submitted, one buffer for each schema.

use std::mem::MaybeUninit;

use super::payload::Payload;
use super::schema::{HEADER_WORDS, Layout};
use super::tool::{Registered, Tool};
use crate::event::{Ticks, roughly};

const BUFFER_BYTES: usize = 32 << 10;

/// The most that a range takes.
#[repr(C, packed)]
struct Largest {
    header: [u64; HEADER_WORDS],
    payload: [MaybeUninit<u8>; Payload::LARGEST],
}

pub struct Batches {
    /// For each layout, the index of its buffer plus one.
    index: [u16; Layout::KINDS],
    buffers: Vec<(Layout, Vec<u8>)>,
    /// The end of the oldest range, or `MAX`.
    since: Ticks,
}

impl Batches {
    pub fn new() -> Self {
        Self { index: [0; Layout::KINDS], buffers: Vec::new(), since: Ticks::MAX }
    }

    /// Tells whether that has filled a buffer.
    #[inline(always)]
    pub fn add(&mut self, name: Registered, [begin, end]: [Ticks; 2], payload: &Payload) -> bool {
        let layout = Layout::of(payload, true);
        let bytes = match self.buffers.get_mut(usize::from(self.index[layout.index()]).wrapping_sub(1)) {
            Some((_, bytes)) => bytes,
            None => self.add_buffer(layout),
        };
        bytes.reserve(size_of::<Largest>());
        let mut length = bytes.len();
        // SAFETY: there is room for the largest range, and the new length takes in only what is written.
        unsafe {
            let range = bytes.as_mut_ptr().add(length).cast::<Largest>();
            (*range).header = [begin, end, name.string as u64, name.style];
            length += 8 * HEADER_WORDS + payload.write(&mut (*range).payload);
            bytes.set_len(length);
        }
        self.since = self.since.min(end);
        length > BUFFER_BYTES - size_of::<Largest>()
    }

    #[cold]
    fn add_buffer(&mut self, layout: Layout) -> &mut Vec<u8> {
        let position = self.buffers.len();
        self.buffers.push((layout, Vec::with_capacity(BUFFER_BYTES)));
        self.index[layout.index()] = position as u16 + 1;
        &mut self.buffers[position].1
    }

    pub fn is_empty(&self) -> bool {
        self.since == Ticks::MAX
    }

    #[inline(always)]
    pub fn has_waited(&self, time: Ticks, microseconds: u64) -> bool {
        time.saturating_sub(self.since) > roughly(microseconds)
    }

    /// Puts the ranges on the calling thread's row.
    pub fn submit(&mut self, tool: &Tool) {
        self.since = Ticks::MAX;
        for (layout, bytes) in self.buffers.iter_mut().filter(|(_, bytes)| !bytes.is_empty()) {
            tool.submit(*layout, bytes);
            bytes.clear();
        }
    }
}
