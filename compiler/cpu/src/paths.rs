//! Spots the expressions on which LLVM's loop vectoriser takes exponential time.
//!
//! To learn whether a value is the same in every iteration, it follows each path through the
//! operands and remembers none. A chain in which each step uses the last one twice doubles them.

use gatecl_llvm::{Opcode, Val};
use rustc_hash::FxHashMap;

const MOST_PATHS: u32 = 1 << 12;

pub fn has_too_many(function: Val) -> bool {
    // `None` for a value that depends on a phi of its own block, where the vectoriser stops at once.
    let mut paths: FxHashMap<Val, Option<u32>> = FxHashMap::default();
    for block in function.blocks() {
        for inst in block.insts() {
            let operands = inst.operands().filter_map(Val::as_inst);
            let mut counts = operands.map(|operand| match paths.get(&operand) {
                Some(&count) if operand.block() == block => count,
                known => Some(known.copied().flatten().unwrap_or(1)),
            });
            let count = match inst.opcode() {
                Opcode::LLVMPHI => None,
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
