//! Tells whether a file has code for AVX-512. Only such code can keep values in its extra registers across a call.

use iced_x86::{Decoder, DecoderOptions};

use super::RUN_UP_BYTES;
use crate::binary::Binary;

const EVEX: u8 = 0x62;
/// A compiler may park integers in mask registers, and these opcodes have no EVEX prefix.
const MOVE_TO_MASK: u8 = 0x92;
const MOVE_FROM_MASK: u8 = 0x93;

/// Data amid the code may make it true by chance.
pub fn uses_avx512(binary: &Binary) -> bool {
    binary.segments().iter().any(|segment| segment.executable && holds_avx512(segment.bytes))
}

fn holds_avx512(code: &[u8]) -> bool {
    let mut starts =
        memchr::memchr3_iter(EVEX, MOVE_TO_MASK, MOVE_FROM_MASK, code).filter_map(|at| match code[..=at] {
            // One bit of an EVEX prefix is always set, and no opcode map has the number 0.
            [.., EVEX] => matches!(code[at..], [_, map, fixed, ..] if map & 7 != 0 && fixed & 4 != 0).then_some(at),
            [.., 0xc4, 0xc1 | 0xe1 | 0x61, _, _] => Some(at - 3),
            [.., 0xc5, _, _] => Some(at - 2),
            _ => None,
        });
    starts.any(|start| is_instruction(code, start))
}

fn is_instruction(code: &[u8], start: usize) -> bool {
    let decoder = |from: usize| Decoder::with_ip(64, &code[from..], from as u64, DecoderOptions::NONE);
    let mut run_up = decoder(start.saturating_sub(RUN_UP_BYTES as usize)).into_iter().map(|it| it.ip() as usize);
    !decoder(start).decode().is_invalid() && run_up.find(|&at| at >= start) == Some(start)
}

#[cfg(test)]
mod tests {
    use super::holds_avx512;

    #[test]
    fn instructions_count_and_operands_do_not() {
        let vmovaps_zmm16: &[u8] = b"\x62\xe1\x7c\x48\x28\xc0";
        for instruction in [vmovaps_zmm16, b"\xc5\xf8\x92\xc8", b"\xc4\xe1\xfb\x93\xc1"] {
            assert!(holds_avx512(instruction));
            assert!(holds_avx512(&[&[0x90; 300], instruction, b"\xc3"].concat()));
            // As the constant of a `mov rax`.
            assert!(!holds_avx512(&[b"\x48\xb8", instruction, &[0x90; 8]].concat()));
        }
    }
}
