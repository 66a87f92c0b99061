//! Walks the frames of a log, without reading the bodies of its trace.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::frame::{FILE_HEADER, FRAME_HEADER, FRAME_MAGIC, FrameHeader, file_version, section};

/// A whole profile usually fits the first read. After a trace chunk, little more than a header is wanted.
const FIRST_READ: usize = 128 << 10;
const LATER_READ: usize = 8 << 10;

pub(super) struct Log {
    file: File,
    length: u64,
    window: Vec<u8>,
    window_start: u64,
    position: u64,
    pub version: Option<u32>,
    /// Bytes that are in no sound frame: those before the last sound one, and those after it.
    pub damaged_bytes: u64,
    pub trailing_bytes: u64,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let (window, position) = (Vec::new(), FILE_HEADER as u64);
        let mut log = Self {
            file,
            length,
            window,
            window_start: 0,
            position,
            version: None,
            damaged_bytes: 0,
            trailing_bytes: 0,
        };
        log.version = file_version(log.read(0, FIRST_READ)?);
        Ok(log)
    }

    /// `length` bytes, or as many as the file has.
    fn read(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        let left = self.length.saturating_sub(offset) as usize;
        let length = length.min(left);
        if offset < self.window_start || offset + length as u64 > self.window_start + self.window.len() as u64 {
            self.window.resize(length.max(LATER_READ).min(left), 0);
            self.window_start = offset;
            self.file.read_exact_at(&mut self.window, offset)?;
        }
        Ok(&self.window[(offset - self.window_start) as usize..][..length])
    }

    /// The next sound frame: its header, the offset of its body, and the body unless it is a trace chunk.
    pub fn next_frame(&mut self) -> io::Result<Option<(FrameHeader, u64, &[u8])>> {
        let start = self.position;
        while self.position < self.length {
            let body_start = self.position + FRAME_HEADER as u64;
            let header = FrameHeader::parse(self.read(self.position, FRAME_HEADER)?);
            let Some(header) = header.filter(|header| body_start + u64::from(header.length) <= self.length) else {
                self.skip_to_magic()?;
                continue;
            };
            let skipped = self.position - start;
            self.position = body_start + u64::from(header.length);
            let wanted = if header.section == section::TRACE { 0 } else { header.length as usize };
            if header.section == section::TRACE || header.vouches_for(self.read(body_start, wanted)?) {
                self.damaged_bytes += skipped;
                return Ok(Some((header, body_start, self.read(body_start, wanted)?)));
            }
        }
        self.trailing_bytes += self.length.saturating_sub(start);
        Ok(None)
    }

    fn skip_to_magic(&mut self) -> io::Result<()> {
        self.position += 1;
        let bytes = self.read(self.position, LATER_READ / 8)?;
        self.position += bytes.iter().position(|&byte| byte == FRAME_MAGIC[0]).unwrap_or(bytes.len()) as u64;
        Ok(())
    }
}
