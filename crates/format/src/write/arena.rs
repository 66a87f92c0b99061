//! Hands out the blocks of the live file. The kernel keeps what is stored in them, however the process ends.

use std::io;
use std::ptr::NonNull;

use super::file::OwnFile;
use super::memory::Block;
use crate::block::{GRAIN, Head, KEY, UNIT};
use crate::frame::{VERSION, file_header};

const LARGEST_GROWTH: usize = 1 << 20;

/// A stretch of mapped memory.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    start: NonNull<u8>,
    length: usize,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Extent {}

impl Extent {
    fn map(flags: i32, descriptor: i32, offset: u64, length: usize) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), length, access, flags, descriptor, offset as i64) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        Ok(Self { start: start.ok_or_else(io::Error::last_os_error)?, length })
    }

    /// Writes it out, so that other nodes see it.
    pub fn sync(self) {
        // SAFETY: syncing changes no memory.
        unsafe { libc::msync(self.start.as_ptr().cast(), self.length, libc::MS_SYNC) };
    }

    fn take(&mut self, units: usize) -> Option<Block> {
        self.length = self.length.checked_sub(units * UNIT)?;
        // SAFETY: the units lie in this mapping, which the arena keeps until it is dropped.
        unsafe {
            let block = Block::new(self.start, units);
            self.start = self.start.add(units * UNIT);
            Some(block)
        }
    }
}

#[derive(Default)]
pub(crate) struct Arena {
    pub file: Option<OwnFile>,
    /// Why blocks had to go to plain memory, until somebody takes it and tells the user.
    pub failure: Option<io::Error>,
    /// The mappings of small blocks, which hold all that `status` shows.
    pub state: Vec<Extent>,
    large: Vec<Extent>,
    free: Option<Extent>,
    file_length: u64,
    pub blocks: Vec<(Head, Block)>,
}

impl Arena {
    pub fn in_file(file: OwnFile) -> Self {
        let mut arena = Self::default();
        arena.file = Some(file);
        arena
    }

    /// A block of zeros with its head and key, or None where memory is exhausted.
    pub fn allocate(&mut self, head: Head, key: u64) -> Option<Block> {
        let units = usize::from(head.units);
        let block = if units * UNIT > GRAIN {
            let mut extent = self.grow((units * UNIT).next_multiple_of(GRAIN))?;
            self.large.push(extent);
            extent.take(units)?
        } else {
            self.small_block(units)?
        };
        block.set(KEY, key);
        block.first_unit().publish(0, head.to_word(key));
        self.blocks.push((head, block));
        Some(block)
    }

    fn small_block(&mut self, units: usize) -> Option<Block> {
        if let Some(block) = self.free.as_mut().and_then(|free| free.take(units)) {
            return Some(block);
        }
        let mut extent = self.grow((GRAIN << self.state.len().min(8)).min(LARGEST_GROWTH))?;
        self.state.push(extent);
        if self.state.len() == 1 {
            extent.take(1)?.write(0, &file_header(VERSION));
        }
        self.free.insert(extent).take(units)
    }

    fn grow(&mut self, length: usize) -> Option<Extent> {
        if let Some(file) = &self.file {
            let offset = self.file_length;
            match file.reserve(offset, length as u64).and_then(|fd| Extent::map(libc::MAP_SHARED, fd, offset, length)) {
                Ok(extent) => {
                    self.file_length += length as u64;
                    return Some(extent);
                }
                Err(error) => self.failure = Some(error),
            }
        }
        Extent::map(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0, length).ok()
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for extent in self.state.iter().chain(&self.large) {
            // SAFETY: every holder of a handle is gone, since each shares ownership of this arena.
            unsafe { libc::munmap(extent.start.as_ptr().cast(), extent.length) };
        }
    }
}
