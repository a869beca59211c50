//! Marks where each private array's life starts, so that one in a loop is known to be each iteration's own.
//!
//! Clang's own marks would also end each life, in a block that every `break` has to pass.

use gatecl_llvm::{Bb, Builder, Module, Opcode, TypeKind, Val};
use rustc_hash::FxHashSet;

/// Of a function. Each takes a walk through its blocks.
const MOST_ARRAYS: usize = 256;

pub fn mark(module: &Module) {
    for function in module.functions() {
        let Some(entry) = function.blocks().next() else { continue };
        let insts = function.blocks().skip(1).flat_map(Bb::insts);
        let declared = insts.flat_map(|inst| inst.declared_before().map(move |it| (inst, it)));
        let arrays: Vec<(Val, Val)> = declared.filter(|it| is_array(it.1)).take(MOST_ARRAYS).collect();
        for (inst, array) in arrays.into_iter().filter(|it| !is_jumped_over(entry, it.0.block(), it.1)) {
            Builder::before(module, inst).intrinsic("llvm.lifetime.start", &[array.ty()], &[array]);
        }
    }
}

fn is_array(storage: Val) -> bool {
    let variable = storage.as_inst().filter(|it| it.opcode() == Opcode::LLVMAlloca);
    variable.is_some_and(|it| it.allocated_type().kind() == TypeKind::LLVMArrayTypeKind)
}

/// Whether a `goto` or a `case` leads to a use without the declaration.
fn is_jumped_over(entry: Bb, declaration: Bb, array: Val) -> bool {
    let (mut reached, mut pending) = (FxHashSet::from_iter([entry]), vec![entry]);
    while let Some(block) = pending.pop() {
        pending.extend(block.terminator().targets().filter(|&it| it != declaration && reached.insert(it)));
    }
    array.users().any(|it| reached.contains(&it.block()))
}
