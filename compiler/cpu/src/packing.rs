//! Recognises kernels that were written in vectors, which LLVM can pack again within one work-item.

use gatecl_ir::{Cfg, Kernel, Op, Value};
use rustc_hash::FxHashMap;

/// How many elements get the same treatment wherever the kernel stores. It is 1 for a kernel with a
/// loop, as only other work-items can hide its latency.
pub fn elements_at_once(kernel: &Kernel, cfg: &Cfg) -> u32 {
    if !cfg.loops.is_empty() {
        return 1;
    }
    // Each value's first twin: the same operation on twins, on other constants, or on other elements of a load.
    let (mut twins, mut firsts) = (kernel.values().collect::<Vec<_>>(), FxHashMap::default());
    let mut fewest = u32::MAX;
    let constants = kernel.values().filter(|&value| kernel.constant(value).is_some());
    for value in constants.chain(cfg.order.iter().flat_map(|&block| kernel[block].insts.iter().copied())) {
        let twin_of = |value: Value| twins[value.0 as usize];
        let mut op = kernel[value].op.clone();
        match &mut op {
            Op::Store { values, .. } => {
                let are_twins = values.iter().all(|&it| twin_of(it) == twin_of(values[0]));
                fewest = fewest.min(if are_twins { 1 << values.len().ilog2() } else { 1 });
            }
            op if op.has_effect() => return 1,
            Op::Load { .. } | Op::Phi(_) => continue,
            Op::Const(bits) => *bits = 0,
            Op::Element(_, index) => *index = 0,
            op => op.map_operands(twin_of),
        }
        twins[value.0 as usize] = *firsts.entry((op, kernel[value].ty)).or_insert(value);
    }
    if fewest == u32::MAX { 1 } else { fewest }
}
