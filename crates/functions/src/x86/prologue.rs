//! The instructions that a patch displaces.

use iced_x86::{Code, ConstantOffsets, Decoder, DecoderOptions, FlowControl, Instruction, Register};

use crate::binary::{Function, Segment};
use crate::refusal::Refusal;

pub const JUMP_BYTES: usize = 5;
/// Room for any moved prologue. At worst it is two short branches that grow to 6 bytes each, then a call that
/// becomes a push (6), a jump (15) and a return address (8).
pub const MAX_MOVED_BYTES: usize = 48;

/// Whole instructions that cover a function's first five bytes, and can run elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prologue<'a>(&'a [u8]);

impl<'a> Prologue<'a> {
    pub(crate) fn of(function: &Function, segments: &[Segment<'a>]) -> Result<Self, Refusal> {
        let mut code = segments.iter().filter(|segment| segment.executable);
        let code = code.find_map(|segment| segment.tail(function.address)).ok_or(Refusal::Unmovable)?;
        Self::decode(&code[..code.len().min(function.size as usize)])
    }

    fn decode(code: &'a [u8]) -> Result<Self, Refusal> {
        if code.len() < JUMP_BYTES {
            return Err(Refusal::TooShort);
        }
        let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
        while decoder.position() < JUMP_BYTES {
            let instruction = decoder.decode();
            check(&instruction, decoder.position() >= JUMP_BYTES)?;
        }
        Ok(Self(&code[..decoder.position()]))
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.0
    }

    /// Code for address `to` that does what the prologue did at `from`, then goes on in the function.
    /// None if something that it refers to is out of reach from there.
    pub fn moved(&self, from: u64, to: u64) -> Option<Vec<u8>> {
        let resume = from + self.0.len() as u64;
        let mut decoder = Decoder::with_ip(64, self.0, from, DecoderOptions::NONE);
        let mut code = Vec::with_capacity(MAX_MOVED_BYTES);
        while decoder.can_decode() {
            let start = decoder.position();
            let instruction = decoder.decode();
            let (bytes, offsets) = (&self.0[start..decoder.position()], decoder.get_constant_offsets(&instruction));
            let here = to + code.len() as u64;
            if matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
                code.extend(call_returning_to(resume, &instruction, bytes, &offsets, here)?);
                return Some(code);
            }
            code.extend(placed(&instruction, bytes, &offsets, here)?);
        }
        code.extend(jump(to + code.len() as u64, resume)?);
        Some(code)
    }
}

/// `jmp to`, for address `from`.
pub fn jump(from: u64, to: u64) -> Option<[u8; JUMP_BYTES]> {
    let [a, b, c, d] = displacement(from + JUMP_BYTES as u64, to)?;
    Some([0xe9, a, b, c, d])
}

fn displacement(next_instruction: u64, target: u64) -> Option<[u8; 4]> {
    i32::try_from(target.wrapping_sub(next_instruction) as i64).ok().map(i32::to_le_bytes)
}

fn check(instruction: &Instruction, is_last: bool) -> Result<(), Refusal> {
    let movable = match instruction.flow_control() {
        FlowControl::Next => true,
        FlowControl::ConditionalBranch => instruction.is_jcc_short_or_near(),
        // What follows these is reached by a jump or a return, which would land in the patch.
        _ if !is_last && !instruction.is_invalid() => return Err(Refusal::JumpedInto),
        FlowControl::Return | FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => true,
        FlowControl::Call => instruction.code() == Code::Call_rel32_64,
        FlowControl::IndirectCall => {
            instruction.code() == Code::Call_rm64 && instruction.memory_base() != Register::RSP
        }
        _ => false,
    };
    (movable && instruction.memory_base() != Register::EIP).then_some(()).ok_or(Refusal::Unmovable)
}

/// The instruction, encoded for address `here`.
fn placed(instruction: &Instruction, bytes: &[u8], offsets: &ConstantOffsets, here: u64) -> Option<Vec<u8>> {
    if instruction.is_jcc_short_or_near() {
        let condition = bytes[offsets.immediate_offset() - 1] & 0x0f;
        return Some(
            [&[0x0f, 0x80 | condition][..], &displacement(here + 6, instruction.near_branch_target())?].concat(),
        );
    }
    if instruction.is_jmp_short_or_near() || instruction.is_call_near() {
        return jump(here, instruction.near_branch_target()).map(Vec::from);
    }
    let mut bytes = bytes.to_vec();
    if instruction.is_ip_rel_memory_operand() {
        let distance = displacement(here + bytes.len() as u64, instruction.ip_rel_memory_address())?;
        bytes[offsets.displacement_offset()..][..4].copy_from_slice(&distance);
    }
    Some(bytes)
}

/// A call as a push and a jump, so that it returns into the function, where unwinders know their way.
fn call_returning_to(
    resume: u64,
    call: &Instruction,
    bytes: &[u8],
    offsets: &ConstantOffsets,
    here: u64,
) -> Option<Vec<u8>> {
    const PUSH_BYTES: u64 = 6;
    let mut jump = placed(call, bytes, offsets, here + PUSH_BYTES)?;
    if call.is_call_near_indirect() {
        // `ff /2` becomes `ff /4`. No prefix is ff.
        let modrm = jump.iter().position(|&byte| byte == 0xff)? + 1;
        jump[modrm] ^= (2 ^ 4) << 3;
    }
    Some([&[0xff, 0x35][..], &(jump.len() as u32).to_le_bytes(), &jump, &resume.to_le_bytes()].concat())
}

#[cfg(test)]
mod tests {
    use super::*;
    use iced_x86::Mnemonic;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const FROM: u64 = 0x7000_0000_0000;
    const TO: u64 = FROM - 0x10_0000;

    fn listing(code: &[u8], at: u64) -> Vec<(Mnemonic, u64)> {
        let target = |i: &Instruction| {
            if i.is_ip_rel_memory_operand() { i.ip_rel_memory_address() } else { i.near_branch_target() }
        };
        Decoder::with_ip(64, code, at, DecoderOptions::NONE).iter().map(|i| (i.mnemonic(), target(&i))).collect()
    }

    #[test]
    fn unsafe_starts_are_refused() {
        for (code, refusal) in [
            (&b"\x31\xc0\xc3"[..], Refusal::TooShort),
            (b"\x50\xff\xd7\x58\xc3", Refusal::JumpedInto), // call rdi, which returns to byte 3
            (b"\xe3\x10\x90\x90\x90", Refusal::Unmovable),  // jrcxz has no long form
            (b"\x50\xff\x54\x24\x10", Refusal::Unmovable),  // call [rsp+16]
            (b"\x90\x90\x90\x0f\x05", Refusal::Unmovable),  // syscall
            (b"\x90\x90\x90\x90\x48", Refusal::Unmovable),  // runs past the end
        ] {
            assert_eq!(Prologue::decode(code), Err(refusal), "{code:x?}");
        }
    }

    #[test]
    fn a_moved_call_returns_into_the_function() {
        // sub rsp, 8; call [rip+0x100]
        let moved = Prologue::decode(b"\x48\x83\xec\x08\xff\x15\x00\x01\0\0").unwrap().moved(FROM, TO).unwrap();
        let (code, literal) = moved.split_at(moved.len() - 8);
        let expected = [(Mnemonic::Sub, 0), (Mnemonic::Push, TO + code.len() as u64), (Mnemonic::Jmp, FROM + 0x10a)];
        assert_eq!(listing(code, TO), expected);
        assert_eq!(literal, (FROM + 10).to_le_bytes());
    }

    #[test]
    fn data_out_of_reach_is_noticed() {
        assert_eq!(Prologue::decode(b"\x8b\x05\xf0\xff\xff\x7f").unwrap().moved(FROM, TO), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 20_000, ..Default::default() })]

        #[test]
        fn moved_code_does_the_same(code in any::<[u8; 20]>()) {
            let Ok(prologue) = Prologue::decode(&code) else { return Ok(()) };
            let Some(moved) = prologue.moved(FROM, TO) else { return Ok(()) };
            prop_assert!(moved.len() <= MAX_MOVED_BYTES);
            let mut expected = listing(prologue.bytes(), FROM);
            if expected.iter().all(|&(mnemonic, _)| mnemonic != Mnemonic::Call) {
                expected.push((Mnemonic::Jmp, FROM + prologue.bytes().len() as u64));
                prop_assert_eq!(listing(&moved, TO), expected);
            }
        }
    }
}
