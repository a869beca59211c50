//! What changes from one iteration of a loop to the next: induction variables, strides and trip counts.

use rustc_hash::FxHashMap;

use crate::{Cfg, Compare, Kernel, LoopId, Op, Sum, Sums, Terminator, Value};

/// A phi that grows by the same in each iteration.
#[derive(Clone, Debug, PartialEq)]
pub struct InductionVariable {
    pub start: Sum,
    pub step: Sum,
}

/// A loop that is entered runs `span / step` iterations, rounded up, unless its counter wraps around.
#[derive(Clone, Debug, PartialEq)]
pub struct TripCount {
    pub span: Sum,
    pub step: Sum,
}

impl TripCount {
    /// In the source's names, with no spaces.
    pub fn text(&self, kernel: &Kernel) -> String {
        let bracketed = |sum: &Sum| match sum.text(kernel) {
            text if text.contains(['+', '-', '*']) => format!("({text})"),
            text => text,
        };
        match (self.span.as_number(), self.step.as_number()) {
            (Some(span), Some(step)) => (span.max(1) as u64).div_ceil(step as u64).to_string(),
            (_, Some(1)) => self.span.text(kernel),
            _ => format!("{}/{}", bracketed(&self.span), bracketed(&self.step)),
        }
    }
}

pub struct Inductions<'k> {
    pub(crate) kernel: &'k Kernel,
    pub(crate) cfg: &'k Cfg,
    pub sums: Sums,
    /// For each value, the innermost loop in which it may change.
    changes_in: Vec<Option<LoopId>>,
    variables: FxHashMap<(LoopId, Value), InductionVariable>,
}

impl<'k> Inductions<'k> {
    pub fn new(kernel: &'k Kernel, cfg: &'k Cfg) -> Self {
        let mut changes_in = vec![None; kernel.insts.len()];
        for &block in &cfg.order {
            let around = || std::iter::successors(cfg.loop_of(block), |&id| cfg[id].parent);
            for &value in &kernel[block].insts {
                let op = &kernel[value].op;
                let is_pure = !op.has_effect() && !matches!(op, Op::Phi(_) | Op::Load { .. });
                let changes = |id: LoopId, operand: &Value| {
                    changes_in[operand.0 as usize].is_some_and(|it: LoopId| cfg.contains(id, cfg[it].header))
                };
                changes_in[value.0 as usize] =
                    around().find(|&id| !is_pure || op.operands().iter().any(|it| changes(id, it)));
            }
        }
        let mut this = Inductions {
            kernel,
            cfg,
            sums: Sums::new(kernel, cfg),
            changes_in,
            variables: FxHashMap::default(),
        };
        for id in cfg.loop_ids() {
            for &phi in &kernel[cfg[id].header].insts {
                let variable = this.find_variable(id, phi);
                this.variables.extend(variable.map(|it| ((id, phi), it)));
            }
        }
        this
    }

    fn find_variable(&self, id: LoopId, phi: Value) -> Option<InductionVariable> {
        let Op::Phi(incoming) = &self.kernel[phi].op else { return None };
        let from = |block| Some(self.sums.of(incoming.iter().find(|it| it.0 == block)?.1));
        let step = from(self.cfg[id].latch)?.minus(&Sum::unknown(phi)).wrapped();
        let start = from(self.cfg[id].preheader)?;
        self.is_steady(&step, id).then_some(InductionVariable { start, step })
    }

    /// Whether the value stays the same for as long as the loop runs.
    pub fn is_invariant(&self, value: Value, id: LoopId) -> bool {
        self.changes_in[value.0 as usize].is_none_or(|it| !self.cfg.contains(id, self.cfg[it].header))
    }

    fn is_steady(&self, sum: &Sum, id: LoopId) -> bool {
        sum.terms().iter().flat_map(|term| &term.0).all(|&it| self.is_invariant(it, id))
    }

    pub fn variable(&self, id: LoopId, phi: Value) -> Option<&InductionVariable> {
        self.variables.get(&(id, phi))
    }

    /// The sum with `with`'s in the place of each of the loop's induction variables.
    pub(crate) fn replace_variables(
        &self,
        sum: &Sum,
        id: LoopId,
        with: impl Fn(Value, &InductionVariable) -> Sum,
    ) -> Option<Sum> {
        sum.substitute(|value| match self.is_invariant(value, id) {
            true => Some(Sum::unknown(value)),
            false => self.variable(id, value).map(|it| with(value, it)),
        })
    }

    /// How much the value grows in each iteration, if that is the same in all.
    pub fn stride(&self, value: Value, id: LoopId) -> Option<Sum> {
        self.growth(&self.sums.of(value), id)
    }

    pub(crate) fn growth(&self, sum: &Sum, id: LoopId) -> Option<Sum> {
        let next = self.replace_variables(sum, id, |phi, it| Sum::unknown(phi).plus(&it.step))?;
        Some(next.minus(sum).wrapped()).filter(|stride| self.is_steady(stride, id))
    }

    /// Of a *counted* loop: one that is left only at its latch, when a counter reaches a limit.
    pub fn trip_count(&self, id: LoopId) -> Option<TripCount> {
        let (kernel, info) = (self.kernel, &self.cfg[id]);
        let Terminator::Branch { condition, then, .. } = kernel[info.latch].terminator else { return None };
        let Op::Compare(compare, a, b) = kernel[condition].op else { return None };
        let mut gap = self.sums.of(b).minus(&self.sums.of(a));
        let shrinks = |gap: &Sum| Some(Sum::default().minus(&self.growth(gap, id)?));
        let is_negative = |sum: &Sum| sum.as_number().is_some_and(|it| it <= 0);
        // It goes on while the gap is above zero.
        gap = match (compare, then == info.header) {
            (Compare::Ult | Compare::Slt, true) => gap,
            (Compare::Ule | Compare::Sle, true) => gap.plus(&Sum::number(1)),
            (Compare::Ult | Compare::Slt, false) => Sum::number(1).minus(&gap),
            (Compare::Ule | Compare::Sle, false) => Sum::default().minus(&gap),
            (Compare::Ne, true) | (Compare::Eq, false) if shrinks(&gap)?.as_number()? < 0 => {
                Sum::default().minus(&gap)
            }
            (Compare::Ne, true) | (Compare::Eq, false) => gap,
            _ => return None,
        };
        let step = shrinks(&gap).filter(|step| !is_negative(step) && info.exits.len() == 1)?;
        let first = self.replace_variables(&gap, id, |_, it| it.start.clone())?;
        Some(TripCount { span: first.plus(&step).wrapped(), step })
    }
}

impl Kernel {
    /// How often a loop's latch runs, if constants alone end it within `most` iterations. Its counters may
    /// change in any way.
    pub fn run_counters(&self, cfg: &Cfg, id: LoopId, most: u64) -> Option<u64> {
        let info = &cfg[id];
        let Terminator::Branch { condition, then, .. } = self[info.latch].terminator else { return None };
        let mut known: FxHashMap<Value, u128> = FxHashMap::default();
        for iteration in 1..=most {
            let from = if iteration == 1 { info.preheader } else { info.latch };
            let before = std::mem::take(&mut known);
            for &block in &info.blocks {
                for &value in &self[block].insts {
                    let result = match &self[value].op {
                        Op::Phi(incoming) if block == info.header => {
                            let entering = incoming.iter().find(|entry| entry.0 == from)?.1;
                            self.constant(entering).or(before.get(&entering).copied())
                        }
                        op => self
                            .evaluate(op, self[value].ty, |it| self.constant(it).or(known.get(&it).copied())),
                    };
                    known.extend(result.map(|result| (value, result)));
                }
            }
            if (*known.get(&condition)? == 1) != (then == info.header) {
                return Some(iteration);
            }
        }
        None
    }
}
