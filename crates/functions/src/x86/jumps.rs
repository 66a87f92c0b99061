//! Finds the ways into a function's first bytes, other than a call to its entry.
//!
//! Hand-written code jumps into other functions, so the whole file is searched. Decoding all of it would take too
//! long: bytes that look like such a jump are found first, and only those are checked with the decoder.

use iced_x86::{Decoder, DecoderOptions, Instruction};

use super::RUN_UP_BYTES;
use super::prologue::JUMP_BYTES;
use crate::binary::{Function, Segment};
use crate::refusal::Refusal;
use crate::survey::Chosen;

const BLOCK: usize = 64;
const SIEVE_WORDS: usize = 1 << 14;
const SHORT_JUMP_REACH: u64 = 130;

/// `chosen` and `functions` are in the order of their addresses.
pub(crate) fn refuse_jump_targets(chosen: &mut [Chosen], functions: &[Function], segments: &[Segment]) {
    let patchable = chosen.iter().filter(|chosen| chosen.prologue.is_ok()).map(|chosen| chosen.function);
    let Some(search) = Search::new(patchable.collect(), functions, segments) else { return };
    for (entry, refusal) in search.run() {
        if let Ok(index) = chosen.binary_search_by_key(&entry, |chosen| chosen.function.address) {
            chosen[index].prologue = Err(refusal);
        }
    }
}

struct Search<'a> {
    patchable: Vec<Function<'a>>,
    /// A hashed bit for each 4 bytes that a patch may cover, which rules out most addresses at once.
    near_patch: Box<[u64; SIEVE_WORDS]>,
    functions: &'a [Function<'a>],
    segments: &'a [Segment<'a>],
    refused: Vec<(u64, Refusal)>,
}

fn sieve_bit(address: u64) -> (usize, u64) {
    ((address >> 8) as usize % SIEVE_WORDS, 1 << (address >> 2 & 63))
}

impl<'a> Search<'a> {
    fn new(patchable: Vec<Function<'a>>, functions: &'a [Function], segments: &'a [Segment]) -> Option<Self> {
        patchable.first()?;
        let mut near_patch: Box<[u64; SIEVE_WORDS]> = vec![0; SIEVE_WORDS].try_into().ok()?;
        for (word, bit) in patchable.iter().flat_map(|f| [f.address, f.address + 4]).map(sieve_bit) {
            near_patch[word] |= bit;
        }
        Some(Self { patchable, near_patch, functions, segments, refused: Vec::new() })
    }

    fn run(mut self) -> Vec<(u64, Refusal)> {
        for other in self.functions {
            self.refused.extend(self.inside(other.address).map(|function| (function.address, Refusal::JumpedInto)));
        }
        for segment in self.segments {
            if segment.executable {
                self.long_references(segment);
                self.short_jumps(segment);
            }
            self.stored_addresses(segment);
        }
        self.refused
    }

    fn may_be_covered(&self, address: u64) -> bool {
        let (word, bit) = sieve_bit(address);
        self.near_patch[word] & bit != 0
    }

    /// The function whose patch would cover this address.
    fn covering(&self, address: u64) -> Option<Function<'a>> {
        if !self.may_be_covered(address) {
            return None;
        }
        last_from(&self.patchable, address).filter(|function| address - function.address < JUMP_BYTES as u64)
    }

    fn inside(&self, address: u64) -> Option<Function<'a>> {
        self.covering(address).filter(|function| function.address != address)
    }

    /// Data can look like a label by chance. A true one starts an instruction, in a function with an indirect jump.
    fn possible_label(&mut self, label: u64) {
        let Some(function) = self.inside(label) else { return };
        let Some(code) = self.segments.iter().find_map(|segment| segment.tail(function.address)) else { return };
        let code = &code[..code.len().min(function.size as usize)];
        let instructions = || Decoder::with_ip(64, code, function.address, DecoderOptions::NONE).into_iter();
        if instructions().take(JUMP_BYTES).any(|instruction| instruction.ip() == label)
            && instructions().any(|instruction| instruction.is_jmp_near_indirect())
        {
            self.refused.push((function.address, Refusal::JumpedInto));
        }
    }

    /// Jumps, calls and `lea` with a 32-bit displacement.
    fn long_references(&mut self, code: &Segment) {
        for start in (0..code.bytes.len()).step_by(BLOCK) {
            let rest = &code.bytes[start..];
            let padded;
            let block = match rest.first_chunk() {
                Some(block) => block,
                None => {
                    padded = std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0));
                    &padded
                }
            };
            let mut found = long_opcodes(block);
            while found != 0 {
                let i = found.trailing_zeros() as usize + 1;
                found &= found - 1;
                let end = code.address + (start + i + 5) as u64;
                let distance = i32::from_le_bytes([block[i + 1], block[i + 2], block[i + 3], block[i + 4]]);
                let target = end.wrapping_add_signed(distance.into());
                let is_lea = block[i] < 0x80;
                if is_lea {
                    self.jump_table(end, target);
                }
                if self.may_be_covered(target) {
                    self.possible_reference(code, end, target, !is_lea && block[i] != 0xe8);
                }
            }
        }
    }

    fn short_jumps(&mut self, code: &Segment) {
        for index in 0..self.patchable.len() {
            let entry = self.patchable[index].address;
            let start = entry.saturating_sub(SHORT_JUMP_REACH).max(code.address);
            let Some(bytes) = code.tail(entry).and(code.tail(start)) else { continue };
            for (pair, end) in bytes.windows(2).zip(start + 2..entry + SHORT_JUMP_REACH + JUMP_BYTES as u64) {
                if matches!(pair[0], 0x70..=0x7f | 0xe0..=0xe3 | 0xeb) {
                    self.possible_reference(code, end, end.wrapping_add_signed((pair[1] as i8).into()), true);
                }
            }
        }
    }

    /// Some bytes before `end` would refer to `target` if they were an instruction.
    fn possible_reference(&mut self, code: &Segment, end: u64, target: u64, is_jump: bool) {
        let Some(function) = self.covering(target) else { return };
        let refusal = match target - function.address {
            // Each turn of the loop would count as a call.
            0 if is_jump && end > target && end - target <= function.size => Refusal::LoopsToEntry,
            0 => return,
            _ => Refusal::JumpedInto,
        };
        let refers =
            |found: Instruction| found.near_branch_target() == target || found.memory_displacement64() == target;
        if self.instruction_before(code, end).is_some_and(refers) {
            self.refused.push((function.address, refusal));
        }
    }

    fn instruction_before(&self, code: &Segment, end: u64) -> Option<Instruction> {
        let function_start = last_from(self.functions, end - 1).map_or(0, |function| function.address);
        let start = end.saturating_sub(RUN_UP_BYTES).max(function_start).max(code.address);
        let mut decoder = Decoder::with_ip(64, code.tail(start)?, start, DecoderOptions::NONE);
        decoder.iter().find(|instruction| instruction.next_ip() >= end)
    }

    /// A `switch` in position-independent code takes the address of a table of offsets from that table.
    fn jump_table(&mut self, user: u64, table: u64) {
        let Some(function) = last_from(&self.patchable, user).filter(|f| user - f.address <= f.size) else { return };
        let Some(bytes) = self.segments.iter().find_map(|segment| segment.tail(table)) else { return };
        let targets =
            bytes.as_chunks().0.iter().map(|&entry| table.wrapping_add_signed(i32::from_le_bytes(entry).into()));
        // Cases may lie in a cold fragment, so a few strays do not end the table.
        let mut strays = 0..32;
        for target in targets {
            if target.wrapping_sub(function.address) < function.size {
                self.possible_label(target);
            } else if !self.is_code(target) || strays.next().is_none() {
                return;
            }
        }
    }

    fn is_code(&self, address: u64) -> bool {
        self.segments.iter().any(|segment| segment.executable && segment.tail(address).is_some())
    }

    /// Tables of labels hold whole addresses, in their data or in their relocations.
    fn stored_addresses(&mut self, segment: &Segment) {
        let aligned = segment.tail(segment.address.next_multiple_of(8)).unwrap_or_default();
        for word in aligned.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)) {
            if self.may_be_covered(word) {
                self.possible_label(word);
            }
        }
    }
}

/// Bit `i` is set if the four bytes from `i + 2` may be a displacement. It has no branches, to be vectorised.
fn long_opcodes(block: &[u8; BLOCK + 5]) -> u64 {
    let mut flags = [0u8; BLOCK];
    for (i, flag) in flags.iter_mut().enumerate() {
        let (before, byte) = (block[i], block[i + 1]);
        let branch = (byte & 0xfe == 0xe8) | (before == 0x0f) & (byte & 0xf0 == 0x80);
        *flag = u8::from(branch | (before == 0x8d) & (byte & 0xc7 == 0x05));
    }
    // The product gathers the lowest bits of eight bytes in its top byte.
    let gathered = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rfold(0, |found, flags| found << 8 | gathered(flags))
}

/// The last function that starts at or before the address.
fn last_from<'a>(functions: &[Function<'a>], address: u64) -> Option<Function<'a>> {
    functions[..functions.partition_point(|function| function.address <= address)].last().copied()
}
