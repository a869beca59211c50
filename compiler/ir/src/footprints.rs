//! The bytes that an access can reach while loops run, as polynomials. They show that rows such as `a[i*n + j]`,
//! with `j < n`, are apart.

use crate::{BlockId, Compare, Inductions, LoopId, Op, Sum, Terminator, Value};

/// How many dominators are asked for their conditions.
const MOST_GUARDS: usize = 64;
/// How deep one proof may rest on others.
const DEEPEST: u32 = 3;

/// From `start` up to `end`, which is past it.
#[derive(Clone, PartialEq)]
pub struct Footprint {
    pub start: Sum,
    pub end: Sum,
}

/// What an access reaches in one iteration of a loop, and in a whole run of it.
#[derive(Clone, PartialEq)]
pub struct Footprints {
    iteration: Footprint,
    run: Option<Footprint>,
    /// Its innermost loop.
    inner: LoopId,
}

/// Proves inequalities that hold wherever a loop's body runs.
struct Prover<'a> {
    inductions: &'a Inductions<'a>,
    /// Each is at least 1, by a comparison that is signed or is not.
    guards: Vec<(Sum, bool)>,
}

impl Inductions<'_> {
    /// For an access in `block`, which lies in the loop.
    pub fn footprints(&self, address: Value, bytes: u32, block: BlockId, id: LoopId) -> Option<Footprints> {
        let inner = self.cfg.loop_of(block)?;
        let (prover, start) = (Prover::new(self, inner), self.sums.of(address));
        let own = Footprint { end: start.plus(&Sum::number(bytes.into())), start };
        let mut inside = self.around(Some(inner)).take_while(|&it| it != id);
        let iteration = inside.try_fold(own, |all, it| prover.swept(&all, it))?;
        Some(Footprints { run: prover.swept(&iteration, id), iteration, inner })
    }

    /// Whether the two never reach the same byte in different iterations of the loop.
    pub fn are_apart(&self, a: &Footprints, b: &Footprints, id: LoopId) -> bool {
        let mut prover = Prover::new(self, a.inner);
        prover.guards.extend(Prover::new(self, b.inner).steady_guards(id));
        prover.guards = prover.steady_guards(id);
        let holds = |high: &Sum, low: &Sum, around| prover.is_natural(&high.minus(low), around, DEEPEST);
        // What the next iteration reaches of `later` lies beyond all of `earlier`, and moves further away.
        let rises = |earlier: &Footprint, later: &Footprint| {
            self.growth(&later.start, id).is_some_and(|step| {
                holds(&step, &Sum::default(), Some(id))
                    && holds(&later.start.plus(&step), &earlier.end, Some(id))
            })
        };
        let falls = |earlier: &Footprint, later: &Footprint| {
            self.growth(&later.end, id).is_some_and(|step| {
                holds(&Sum::default(), &step, Some(id))
                    && holds(&earlier.start, &later.end.plus(&step), Some(id))
            })
        };
        let moves_on = |earlier, later| rises(earlier, later) || falls(earlier, later);
        let lies_below =
            |low: &Footprint, high: &Footprint| holds(&high.start, &low.end, self.cfg[id].parent);
        a.run.as_ref().zip(b.run.as_ref()).is_some_and(|(a, b)| lies_below(a, b) || lies_below(b, a))
            || moves_on(&a.iteration, &b.iteration) && moves_on(&b.iteration, &a.iteration)
    }

    /// For each of these loops, from the inside out: how far an iteration moves the address, and their number.
    pub fn constant_steps(&self, address: Value, nest: &[LoopId]) -> Option<Vec<(i64, i64)>> {
        let mut sum = self.sums.of(address);
        let of_loop = |&id: &LoopId| {
            let (stride, count) = (self.growth(&sum, id)?.as_number()?, self.trip_count(id)?);
            let (span, step) = (count.span.as_number()?, count.step.as_number()?);
            sum = self.replace_variables(&sum, id, |_, it| it.start.clone())?;
            Some((stride.abs(), (span.max(1) + step - 1) / step))
        };
        nest.iter().map(of_loop).collect()
    }

    fn around(&self, id: Option<LoopId>) -> impl Iterator<Item = LoopId> {
        std::iter::successors(id, |&it| self.cfg[it].parent)
    }
}

impl<'a> Prover<'a> {
    fn new(inductions: &'a Inductions<'a>, id: LoopId) -> Self {
        let Inductions { kernel, cfg, sums, .. } = inductions;
        let guard = |block: BlockId| {
            let &[from] = cfg.predecessors(block) else { return None };
            let Terminator::Branch { condition, then, .. } = kernel[from].terminator else { return None };
            let Op::Compare(compare, a, b) = kernel[condition].op else { return None };
            let (gap, one) = (sums.of(b).minus(&sums.of(a)), Sum::number(1));
            let positive = match (compare, then == block) {
                (Compare::Slt | Compare::Ult, true) => gap,
                (Compare::Sle | Compare::Ule, true) => gap.plus(&one),
                (Compare::Slt | Compare::Ult, false) => one.minus(&gap),
                (Compare::Sle | Compare::Ule, false) => Sum::default().minus(&gap),
                (Compare::Ne, true) | (Compare::Eq, false) if kernel.constant(b) == Some(0) => sums.of(a),
                _ => return None,
            };
            Some((positive, matches!(compare, Compare::Slt | Compare::Sle)))
        };
        let dominators = std::iter::successors(Some(cfg[id].preheader), |&it| cfg.dominator(it));
        Prover { inductions, guards: dominators.take(MOST_GUARDS).filter_map(guard).collect() }
    }

    /// Those that hold in all of the loop's iterations if they do in one.
    fn steady_guards(&self, id: LoopId) -> Vec<(Sum, bool)> {
        self.guards
            .iter()
            .filter(|it| self.inductions.growth(&it.0, id) == Some(Sum::default()))
            .cloned()
            .collect()
    }

    fn swept(&self, Footprint { start, end }: &Footprint, id: LoopId) -> Option<Footprint> {
        let negated = |sum: &Sum| Sum::default().minus(sum);
        Some(Footprint {
            start: self.least(start, id, DEEPEST)?,
            end: negated(&self.least(&negated(end), id, DEEPEST)?),
        })
    }

    /// No iteration of the loop makes the sum less than this.
    fn least(&self, sum: &Sum, id: LoopId, depth: u32) -> Option<Sum> {
        let (inductions, outer) = (self.inductions, self.inductions.cfg[id].parent);
        let step = inductions.growth(sum, id)?;
        let first = inductions.replace_variables(sum, id, |_, it| it.start.clone())?.wrapped();
        if self.is_natural(&step, outer, depth) {
            return Some(first);
        }
        self.is_natural(&Sum::default().minus(&step), outer, depth).then_some(())?;
        let count = inductions.trip_count(id).filter(|it| self.is_entered_with(&it.span, id, depth))?;
        let (each, last) = (count.step.as_number()?, count.span.minus(&Sum::number(1)));
        let fall = match last.as_number() {
            Some(last) => step.times(&Sum::number(last / each)),
            None => Some(step.map_factors(|it| it / each))
                .filter(|it| it.times(&count.step) == step)?
                .times(&last),
        };
        Some(first.plus(&fall))
    }

    /// Whether the span is at least 1 whenever the loop runs, so that it bounds the iterations.
    fn is_entered_with(&self, span: &Sum, id: LoopId, depth: u32) -> bool {
        let Inductions { kernel, cfg, .. } = self.inductions;
        let condition = kernel[cfg[id].latch].terminator.condition().map(|it| &kernel[it].op);
        let is_signed = matches!(condition, Some(Op::Compare(Compare::Slt | Compare::Sle, ..)));
        let is_guarded = |(guard, has_sign): &(Sum, bool)| {
            (*has_sign || !is_signed) && span.minus(guard).as_number().is_some_and(|it| it >= 0)
        };
        let own = Prover::new(self.inductions, id);
        own.guards.iter().any(is_guarded)
            || own.is_natural(&span.minus(&Sum::number(1)), cfg[id].parent, depth)
    }

    /// Whether the sum is never negative in `around`.
    fn is_natural(&self, sum: &Sum, around: Option<LoopId>, depth: u32) -> bool {
        if let Some(number) = sum.as_number() {
            return number >= 0;
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        let mut sum = sum.clone();
        for id in self.inductions.around(around) {
            if self.is_natural_by_guards(&sum) {
                return true;
            }
            let Some(least) = self.least(&sum, id, depth) else { return false };
            sum = least;
        }
        self.is_natural_by_guards(&sum)
    }

    /// With each unknown counted from its least value, no factor is negative.
    fn is_natural_by_guards(&self, sum: &Sum) -> bool {
        let from_least = |value: Value| {
            let unknown = Sum::unknown(value);
            let bounds = self.guards.iter().filter_map(|it| unknown.minus(&it.0).as_number());
            Some(unknown.plus(&Sum::number(bounds.max()? + 1)))
        };
        sum.substitute(from_least)
            .is_some_and(|it| it.constant() >= 0 && it.terms().iter().all(|it| it.1 >= 0))
    }
}
