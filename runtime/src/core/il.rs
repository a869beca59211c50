//! Programs as an intermediate language: tells SPIR from SPIR-V, and sets SPIR-V's specialization constants.

use std::ops::Range;

use gatecl_client::spirv::{self, OP_TYPE_FLOAT, OP_TYPE_INT};
use opencl_sys::{CL_INVALID_SPEC_ID, CL_INVALID_VALUE};

use crate::error::Result;

const OP_SPEC_CONSTANT_TRUE: u32 = 48;
const OP_SPEC_CONSTANT_FALSE: u32 = 49;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_DECORATE: u32 = 71;
const DECORATION_SPEC_ID: u32 = 1;

/// SPIR is LLVM's bitcode, bare or in its wrapper.
pub fn is_spir(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(&0x0b17_c0de_u32.to_le_bytes())
}

/// A SPIR-V module whose instructions add up to its length.
pub struct Spirv {
    words: Vec<u32>,
    instructions: Vec<Range<usize>>,
}

impl Spirv {
    pub fn parse(bytes: &[u8]) -> Result<Spirv> {
        require!(bytes.starts_with(&spirv::MAGIC), CL_INVALID_VALUE, "the IL does not begin as SPIR-V does");
        let (words, instructions) = spirv::outline(bytes).ok_or_else(|| {
            error!(
                CL_INVALID_VALUE,
                "the SPIR-V module's instructions do not add up to its {} bytes",
                bytes.len()
            )
        })?;
        Ok(Spirv { words, instructions })
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// What `pick` makes of the first instruction that it takes, by its place, opcode and operands.
    fn find<T>(&self, pick: impl Fn(usize, u32, &[u32]) -> Option<T>) -> Option<T> {
        self.instructions
            .iter()
            .find_map(|at| pick(at.start, self.words[at.start] & 0xffff, &self.words[at.start + 1..at.end]))
    }

    /// Makes `value` the default of a specialization constant.
    pub fn specialize(&mut self, id: u32, value: &[u8]) -> Result<()> {
        let result = self.find(|_, opcode, operands| match (opcode, operands) {
            (OP_DECORATE, &[result, DECORATION_SPEC_ID, decorated]) if decorated == id => Some(result),
            _ => None,
        });
        let constant = self.find(|at, opcode, operands| match (opcode, operands) {
            (OP_SPEC_CONSTANT_TRUE..=OP_SPEC_CONSTANT, &[ty, own, ref literal @ ..])
                if Some(own) == result =>
            {
                Some((at, ty, literal.len()))
            }
            _ => None,
        });
        let (at, ty, literal_words) = constant
            .ok_or_else(|| error!(CL_INVALID_SPEC_ID, "the module has no specialization constant {id}"))?;
        let bits = self.find(|_, opcode, operands| match (opcode, operands) {
            (OP_TYPE_INT | OP_TYPE_FLOAT, &[own, bits, ..]) if own == ty => Some(bits as usize),
            _ => None,
        });
        let size = bits.map_or(1, |bits| bits.div_ceil(8));
        require!(
            value.len() == size,
            CL_INVALID_VALUE,
            "the constant {id} takes {size} bytes, not {}",
            value.len()
        );
        if literal_words == 0 {
            self.words[at] =
                3 << 16 | if value == [0] { OP_SPEC_CONSTANT_FALSE } else { OP_SPEC_CONSTANT_TRUE };
        }
        for (word, bytes) in self.words[at + 3..][..literal_words].iter_mut().zip(value.chunks(4)) {
            *word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A module with the `ushort` constant 7 and the `bool` constant 8.
    fn module(short: u32, truth: u32) -> Vec<u8> {
        let instructions: [&[u32]; 6] = [
            &[u32::from_le_bytes(spirv::MAGIC), 0x1_0000, 0, 9, 0],
            &[4 << 16 | OP_DECORATE, 2, DECORATION_SPEC_ID, 7],
            &[4 << 16 | OP_DECORATE, 4, DECORATION_SPEC_ID, 8],
            &[4 << 16 | OP_TYPE_INT, 1, 16, 0],
            &[4 << 16 | OP_SPEC_CONSTANT, 1, 2, short],
            &[3 << 16 | truth, 3, 4],
        ];
        instructions.concat().into_iter().flat_map(u32::to_le_bytes).collect()
    }

    #[test]
    fn constants_take_values_of_their_own_size() {
        let mut spirv = Spirv::parse(&module(5, OP_SPEC_CONSTANT_FALSE)).unwrap();
        spirv.specialize(7, &[0x34, 0x12]).unwrap();
        spirv.specialize(8, &[1]).unwrap();
        assert_eq!(spirv.specialize(7, &[0; 4]).unwrap_err().code, CL_INVALID_VALUE);
        assert_eq!(spirv.specialize(9, &[0]).unwrap_err().code, CL_INVALID_SPEC_ID);
        assert_eq!(spirv.bytes(), module(0x1234, OP_SPEC_CONSTANT_TRUE));
    }

    #[test]
    fn a_module_that_is_cut_inside_an_instruction_is_refused() {
        let whole = module(5, OP_SPEC_CONSTANT_FALSE);
        assert!((1..12).all(|cut| Spirv::parse(&whole[..whole.len() - cut]).is_err()));
    }
}
