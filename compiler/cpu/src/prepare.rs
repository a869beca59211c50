//! Rewrites that suit vector code, before any analysis.

use gatecl_ir::{Access, Cfg, Kernel, Op, Sum, Sums, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// Each element is taken right after its load, so that only scalars cross between blocks.
pub fn gather_elements(kernel: &mut Kernel) {
    let mut elements = FxHashMap::<Value, Vec<Value>>::default();
    for &value in kernel.blocks.iter().flat_map(|block| &block.insts) {
        if let Op::Element(load, _) = kernel[value].op {
            elements.entry(load).or_default().push(value);
        }
    }
    for block in kernel.block_ids() {
        let others =
            kernel[block].insts.iter().filter(|&&value| !matches!(kernel[value].op, Op::Element(..)));
        let with_elements = |&value| [value].into_iter().chain(elements.remove(&value).unwrap_or_default());
        kernel[block].insts = others.flat_map(with_elements).collect();
    }
}

/// Stores to adjacent addresses become one, whose elements can be transposed in registers.
pub fn merge_stores(kernel: &mut Kernel) {
    let sums = Sums::linear(kernel, &Cfg::new(kernel));
    for block in kernel.block_ids() {
        let mut merged = FxHashSet::default();
        let mut run: Vec<(Value, Sum)> = Vec::new();
        for value in kernel[block].insts.clone() {
            match kernel[value].op {
                Op::Store { address, access: Access { volatile: false, .. }, .. } => {
                    let sum = sums.of(address);
                    if !run
                        .last()
                        .is_some_and(|(last, before)| follows(kernel, (*last, before), (value, &sum)))
                    {
                        merge(kernel, &mut merged, std::mem::take(&mut run));
                    }
                    run.push((value, sum));
                }
                ref op if op.has_effect() || op.address().is_some_and(|it| may_be_written(kernel, it)) => {
                    merge(kernel, &mut merged, std::mem::take(&mut run));
                }
                _ => {}
            }
        }
        merge(kernel, &mut merged, run);
        kernel[block].insts.retain(|value| !merged.contains(value));
    }
}

fn may_be_written(kernel: &Kernel, address: Value) -> bool {
    kernel[address].ty != Type::Ptr(gatecl_ir::Space::Constant)
}

fn stored(kernel: &Kernel, store: Value) -> &[Value] {
    match &kernel[store].op {
        Op::Store { values, .. } => values,
        _ => &[],
    }
}

fn follows(kernel: &Kernel, (first, first_sum): (Value, &Sum), (second, second_sum): (Value, &Sum)) -> bool {
    let ty = |store| kernel[stored(kernel, store)[0]].ty;
    let bytes = ty(first).bytes() * stored(kernel, first).len() as u32;
    ty(first) == ty(second) && second_sum.minus(first_sum).wrapped().as_number() == Some(bytes.into())
}

/// The merged store stands where the last of the run did.
fn merge(kernel: &mut Kernel, merged: &mut FxHashSet<Value>, run: Vec<(Value, Sum)>) {
    let stores: Vec<Value> = run.into_iter().map(|(store, _)| store).collect();
    let [first, .., last] = stores[..] else { return };
    let Op::Store { address, access, .. } = kernel[first].op else { return };
    let values = stores.iter().flat_map(|&store| stored(kernel, store)).copied().collect();
    kernel[last].op = Op::Store { address, values, access };
    merged.extend(&stores[..stores.len() - 1]);
}
