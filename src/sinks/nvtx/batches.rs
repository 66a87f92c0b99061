//! Finished ranges that wait to be submitted, one buffer for each schema.

use super::payload::{Fields, Payload};
use super::schema::HEADER_WORDS;
use super::tool::{Registered, Tool};
use crate::event::{Ticks, roughly};

const BUFFER_WORDS: usize = 4096;
const LARGEST_RANGE: usize = HEADER_WORDS + Fields::COUNT;

pub struct Batches {
    /// For each set of fields, the index of its buffer plus one.
    index: [u16; Fields::COMBINATIONS],
    buffers: Vec<(Fields, Vec<u64>)>,
    /// The end of the oldest range, or `MAX`.
    since: Ticks,
}

impl Batches {
    pub fn new() -> Self {
        Self { index: [0; Fields::COMBINATIONS], buffers: Vec::new(), since: Ticks::MAX }
    }

    /// Tells whether that has filled a buffer.
    #[inline(always)]
    pub fn add(&mut self, name: Registered, [begin, end]: [Ticks; 2], payload: &Payload) -> bool {
        let position = usize::from(self.index[payload.fields.index()]).wrapping_sub(1);
        let words = match self.buffers.get_mut(position) {
            Some((_, words)) => words,
            None => self.add_buffer(payload.fields),
        };
        words.reserve(LARGEST_RANGE);
        let (start, mut length) = (words.as_mut_ptr(), words.len());
        let mut put = |word| {
            // SAFETY: there is room for the largest range.
            unsafe { start.add(length).write(word) };
            length += 1;
        };
        [begin, end, name.string as u64, name.style].into_iter().for_each(&mut put);
        payload.values().for_each(put);
        // SAFETY: that many words are written.
        unsafe { words.set_len(length) };
        self.since = self.since.min(end);
        length > BUFFER_WORDS - LARGEST_RANGE
    }

    #[cold]
    fn add_buffer(&mut self, fields: Fields) -> &mut Vec<u64> {
        let position = self.buffers.len();
        self.buffers.push((fields, Vec::with_capacity(BUFFER_WORDS)));
        self.index[fields.index()] = position as u16 + 1;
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
        for (fields, words) in self.buffers.iter_mut().filter(|(_, words)| !words.is_empty()) {
            tool.submit(*fields, words);
            words.clear();
        }
    }
}
