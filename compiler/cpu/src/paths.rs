//! Spots the expressions on which LLVM's loop vectoriser takes exponential time.
//!
//! To learn whether a value is the same in every iteration, it follows each path through the
//! operands and remembers none. A chain in which each step uses the last one twice doubles them.

use inkwell::values::{BasicValue, FunctionValue, InstructionOpcode, InstructionValue};
use rustc_hash::FxHashMap;

const MOST_PATHS: u32 = 1 << 12;

pub fn has_too_many(function: FunctionValue) -> bool {
    // `None` for a value that depends on a phi of its own block, where the vectoriser stops at once.
    let mut paths: FxHashMap<InstructionValue, Option<u32>> = FxHashMap::default();
    for block in function.get_basic_block_iter() {
        for inst in block.get_instructions() {
            let operands = inst.get_operands().filter_map(|it| it?.value()?.as_instruction_value());
            let mut counts = operands.map(|operand| match paths.get(&operand) {
                Some(&count) if operand.get_parent() == Some(block) => count,
                known => Some(known.copied().flatten().unwrap_or(1)),
            });
            let count = match inst.get_opcode() {
                InstructionOpcode::Phi => None,
                _ => counts.try_fold(1, |sum, count| Some(sum + count?)),
            };
            if count > Some(MOST_PATHS) {
                return true;
            }
            paths.insert(inst, count);
        }
    }
    false
}
