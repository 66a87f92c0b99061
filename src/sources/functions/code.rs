//! Memory for new code, and changes to code that is loaded.

use std::ffi::c_void;
use std::ops::Range;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};

const PAGE: usize = 4096;
/// Of a 32-bit displacement, less a margin for the data that moved instructions refer to.
const REACH: usize = 0x7000_0000;
const ALIGNMENT: usize = 16;

/// Code that is being written. It is never freed, as a thread may be in it at any time.
pub struct NewCode {
    start: usize,
    used: usize,
    size: usize,
}

impl NewCode {
    /// Room for `pieces` of up to `bytes` each.
    pub fn anywhere(pieces: usize, bytes: usize) -> Option<Self> {
        Self::map(0, Self::size(pieces, bytes))
    }

    /// The same, where a jump from any of `code` can reach it.
    pub fn near(code: &Range<usize>, pieces: usize, bytes: usize) -> Option<Self> {
        const STEP: usize = 16 << 20;
        let size = Self::size(pieces, bytes);
        // Above a program lies its heap, so the far end of that side comes last.
        let below = (0..REACH).step_by(STEP).filter_map(|gap| code.start.checked_sub(size + gap));
        let above = (0..REACH).step_by(STEP).filter_map(|gap| (code.start + REACH - gap).checked_sub(size));
        below.chain(above).find_map(|hint| {
            let new = Self::map(hint / PAGE * PAGE, size)?;
            if code.end.max(new.start + size) - code.start.min(new.start) <= REACH {
                return Some(new);
            }
            // SAFETY: it was mapped just now, and nothing refers to it.
            unsafe { libc::munmap(new.start as *mut c_void, size) };
            None
        })
    }

    fn size(pieces: usize, bytes: usize) -> usize {
        (pieces * bytes.next_multiple_of(ALIGNMENT)).next_multiple_of(PAGE)
    }

    fn map(hint: usize, size: usize) -> Option<Self> {
        // SAFETY: with no MAP_FIXED, it replaces nothing.
        let start = unsafe { libc::mmap(hint as _, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };
        (start != MAP_FAILED).then_some(Self { start: start as usize, used: 0, size })
    }

    /// Where the next piece will lie.
    pub fn next(&self) -> usize {
        self.start + self.used
    }

    pub fn push(&mut self, piece: &[u8]) {
        assert!(self.used + piece.len() <= self.size);
        // SAFETY: it lies within the mapping, which is still writable.
        unsafe { std::ptr::copy_nonoverlapping(piece.as_ptr(), self.next() as *mut u8, piece.len()) };
        self.used += piece.len().next_multiple_of(ALIGNMENT);
    }

    /// Makes it executable, if the system allows that.
    pub fn finish(self) -> bool {
        // SAFETY: the mapping is ours.
        unsafe { libc::mprotect(self.start as _, self.size, PROT_READ | PROT_EXEC) == 0 }
    }
}

/// Runs `change` while `code` is writable. It stays executable throughout, for other threads.
///
/// # Safety
/// `code` is a loaded segment with the access `usual`.
pub unsafe fn while_writable<R>(code: &Range<usize>, usual: i32, change: impl FnOnce() -> R) -> Option<R> {
    let start = code.start / PAGE * PAGE;
    // SAFETY: it takes away no access that the segment had.
    let protect = |access| unsafe { libc::mprotect(start as _, code.end - start, access) } == 0;
    let result = protect(usual | PROT_WRITE).then(change);
    protect(usual);
    result
}

/// Puts `bytes` at `address`, in one store where the segment has room for that.
///
/// # Safety
/// The memory from `address` to `end` is writable and holds at least `bytes`, and nobody else writes to it.
pub unsafe fn overwrite(address: usize, bytes: &[u8], end: usize) {
    if bytes.len() <= 8 && end - address >= 8 {
        let word = address as *mut [u8; 8];
        // SAFETY: the eight bytes lie before `end`.
        let mut value = unsafe { word.read() };
        value[..bytes.len()].copy_from_slice(bytes);
        // SAFETY: as above.
        unsafe { word.cast::<u64>().write_unaligned(std::hint::black_box(u64::from_ne_bytes(value))) };
    } else {
        // SAFETY: the caller vouches for it.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
    }
}
