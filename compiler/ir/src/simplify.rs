//! Folds constants, shares equal instructions and drops unused ones. Blocks stay as they are.

use rustc_hash::FxHashMap;

use crate::{Binary, BlockId, Cast, Cfg, Kernel, Location, Op, Type, Value, mask};

impl Kernel {
    /// Renumbers the values: leaves first, then the rest in the order of the blocks.
    pub fn simplify(&mut self) {
        let cfg = Cfg::new(self);
        while Sweep::default().run(self, &cfg) {}
        self.drop_unused();
    }

    fn drop_unused(&mut self) {
        let mut used = vec![false; self.insts.len()];
        let mut work = Vec::new();
        for block in &self.blocks {
            work.extend(block.insts.iter().filter(|&&value| self[value].op.has_effect()));
            work.extend(block.terminator.condition());
        }
        while let Some(value) = work.pop() {
            if !std::mem::replace(&mut used[value.0 as usize], true) {
                work.extend(self[value].op.operands());
            }
        }
        let mut kept: Vec<Value> =
            self.values().filter(|&v| used[v.0 as usize] && self[v].op.is_leaf()).collect();
        for block in &mut self.blocks {
            block.insts.retain(|value| used[value.0 as usize]);
            kept.extend(&block.insts);
        }
        let mut renumbered = vec![Value(u32::MAX); self.insts.len()];
        for (new, old) in kept.iter().enumerate() {
            renumbered[old.0 as usize] = Value(new as u32);
        }
        self.insts = kept.iter().map(|&value| self[value].clone()).collect();
        self.map_uses(|value| renumbered[value.0 as usize]);
        for value in self.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            *value = renumbered[value.0 as usize];
        }
        let names = std::mem::take(&mut self.names).into_iter().filter(|(value, _)| used[value.0 as usize]);
        self.names = names.map(|(value, name)| (renumbered[value.0 as usize], name)).collect();
        for promise in self.blocks.iter_mut().flat_map(|block| &mut block.promises) {
            promise.accesses.retain(|(access, _)| used[access.0 as usize]);
            promise.accesses.iter_mut().for_each(|(access, _)| *access = renumbered[access.0 as usize]);
        }
        self.drop_unused_variables();
    }

    fn drop_unused_variables(&mut self) {
        let mut renumbered = FxHashMap::default();
        let all = std::mem::take(&mut self.variables);
        for inst in &mut self.insts {
            if let Op::Variable(index) = &mut inst.op {
                *index = *renumbered.entry(*index).or_insert_with(|| {
                    self.variables.push(all[*index as usize].clone());
                    self.variables.len() as u32 - 1
                });
            }
        }
    }
}

#[derive(Default)]
struct Sweep {
    replaced: FxHashMap<Value, Value>,
    leaves: FxHashMap<(Op, Type), Value>,
    computed: FxHashMap<(Op, Type), Vec<(BlockId, Value)>>,
}

impl Sweep {
    /// Returns whether another sweep may find more.
    fn run(mut self, kernel: &mut Kernel, cfg: &Cfg) -> bool {
        for value in kernel.values() {
            if kernel[value].op.is_leaf() {
                let first = *self.leaves.entry((kernel[value].op.clone(), kernel[value].ty)).or_insert(value);
                if first != value {
                    self.replaced.insert(value, first);
                }
            }
        }
        let mut lost_a_phi = false;
        for &block in &cfg.order {
            let mut insts = std::mem::take(&mut kernel[block].insts);
            insts.retain(|&value| {
                kernel[value].op.map_operands(|operand| self.resolve(operand));
                let better = self.reduce(kernel, value).or_else(|| self.earlier(kernel, cfg, block, value));
                if let Some(better) = better {
                    lost_a_phi |= matches!(kernel[value].op, Op::Phi(_));
                    self.replaced.insert(value, better);
                }
                better.is_none()
            });
            kernel[block].insts = insts;
        }
        kernel.map_uses(|value| self.resolve(value));
        lost_a_phi
    }

    fn resolve(&self, mut value: Value) -> Value {
        while let Some(&next) = self.replaced.get(&value) {
            value = next;
        }
        value
    }

    /// An equal instruction that has run whenever this one does.
    fn earlier(&mut self, kernel: &Kernel, cfg: &Cfg, block: BlockId, value: Value) -> Option<Value> {
        let inst = &kernel[value];
        if inst.op.has_effect() || matches!(inst.op, Op::Load { .. } | Op::Phi(_)) {
            return None;
        }
        let equals = self.computed.entry((inst.op.clone(), inst.ty)).or_default();
        let found =
            equals.iter().rev().take(8).find(|(home, _)| cfg.dominates(*home, block)).map(|entry| entry.1);
        if found.is_none() {
            equals.push((block, value));
        }
        found
    }

    fn constant(&mut self, kernel: &mut Kernel, bits: u128, ty: Type) -> Value {
        let make = || kernel.add_inst(Op::Const(bits), ty, Location::default());
        *self.leaves.entry((Op::Const(bits), ty)).or_insert_with(make)
    }

    /// A simpler value that equals this one.
    fn reduce(&mut self, kernel: &mut Kernel, value: Value) -> Option<Value> {
        use Binary::*;
        let ty = kernel[value].ty;
        if let Some(bits) = kernel.evaluate(&kernel[value].op, ty, |operand| kernel.constant(operand)) {
            return Some(self.constant(kernel, bits, ty));
        }
        match kernel[value].op {
            Op::Phi(ref incoming) => {
                let mut others = incoming.iter().map(|entry| entry.1).filter(|&other| other != value);
                others.next().filter(|&first| others.all(|other| other == first))
            }
            Op::Binary(binary, a, b, _) => match (binary, kernel.constant(a), kernel.constant(b)) {
                (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) | (Mul, _, Some(1)) => Some(a),
                (Add | Or | Xor, Some(0), _) | (Mul | And, _, Some(0)) => Some(b),
                (And, _, Some(all)) if all == mask(ty.bits()) => Some(a),
                _ => None,
            },
            Op::Offset(base, bytes) if kernel.constant(bytes) == Some(0) => Some(base),
            Op::Select { then, otherwise, .. } if then == otherwise => Some(then),
            Op::Select { condition, then, otherwise } => {
                kernel.constant(condition).map(|holds| if holds == 1 { then } else { otherwise })
            }
            Op::Cast(Cast::Bits, from) if kernel[from].ty == ty => Some(from),
            Op::Cast(outer, from) => match (outer, &kernel[from].op) {
                (Cast::Bits, &Op::Cast(Cast::Bits, first))
                | (Cast::Trunc, &Op::Cast(Cast::ZExt | Cast::SExt, first)) => {
                    (kernel[first].ty == ty).then_some(first)
                }
                _ => None,
            },
            _ => None,
        }
    }
}
