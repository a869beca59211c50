//! What each iteration of a single work-item's loop has to itself: its rows of a memory, and its arrays.

use std::collections::BTreeMap;

use gatecl_ir::{BlockId, Footprints, LoopId, Op, Remark, Space, Value};

use super::Converter;
use crate::graph::{ObjectId, ScopeId};

/// Each pair of a memory's accesses takes a proof.
const MOST_ACCESSES: usize = 48;
const MOST_FILLING_STORES: usize = 512;
/// An index that may wrap around is trusted only if it would take many iterations to.
const LARGEST_WRAPPING_FACTOR: u64 = 1 << 16;

/// An access in a loop, to one known object.
struct Reference {
    value: Value,
    block: BlockId,
    address: Value,
    bytes: u32,
    writes: bool,
}

impl Converter<'_> {
    pub fn enter_rows(&mut self, id: LoopId, scope: ScopeId) {
        if !self.graph.header.task {
            return;
        }
        let (kernel, header) = (self.kernel, self.cfg[id].header);
        for (index, variable) in (kernel.params.len() as u32..).zip(&kernel.variables) {
            if variable.declared_in == Some(header) && variable.space == Space::Private {
                self.graph.objects[ObjectId::from_u32(index)].scope = Some(scope);
            }
        }
        for (object, references) in self.references(id) {
            if references.len() <= MOST_ACCESSES && references.iter().any(|it| it.writes) {
                self.find_rows(&references, id, scope);
            }
            if self.graph[object].is_array() && self.is_filled_first(object, &references, id) {
                self.graph.objects[object].scope = Some(scope);
            }
        }
    }

    /// An array that is also used outside its loop is one for all iterations.
    pub fn check_scopes_of_arrays(&mut self) {
        for id in self.graph.accesses.keys() {
            let (object, scope) = (self.graph[id].object, self.graph.scope_of(&self.graph[id]));
            let own = self.graph[object].scope.filter(|&it| self.graph.encloses(it, scope));
            self.graph.objects[object].scope = own;
        }
    }

    /// In program order. An object that an access of unknown aim could reach is left out.
    fn references(&self, id: LoopId) -> BTreeMap<ObjectId, Vec<Reference>> {
        let (kernel, mut all, mut unsure) = (self.kernel, BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for &block in &self.cfg[id].blocks {
            for &value in &kernel[block].insts {
                let (address, bytes, writes) = match kernel[value].op {
                    Op::Load { address, count, .. } => (address, kernel[value].ty.bytes() * count, false),
                    Op::Store { address, ref values, .. } => {
                        (address, values.iter().map(|&it| kernel[it].ty.bytes()).sum(), true)
                    }
                    Op::Atomic { address, .. } => {
                        unsure.extend(&self.targets[address.0 as usize].objects);
                        continue;
                    }
                    _ => continue,
                };
                let targets = &self.targets[address.0 as usize];
                match targets.only() {
                    Some(object) => all.entry(object).or_default().push(Reference {
                        value,
                        block,
                        address,
                        bytes,
                        writes,
                    }),
                    None => unsure.extend(&targets.objects),
                }
            }
        }
        unsure.into_iter().for_each(|it: &ObjectId| _ = all.remove(it));
        all
    }

    fn footprints(
        &self,
        &Reference { block, address, bytes, .. }: &Reference,
        id: LoopId,
    ) -> Option<Footprints> {
        let (inductions, inner) = (self.inductions.as_ref()?, self.cfg.loop_of(block)?);
        let is_slow = || {
            let sum = inductions.sums.of(address);
            sum.terms().iter().all(|it| it.1.unsigned_abs() <= LARGEST_WRAPPING_FACTOR)
        };
        // Without a condition, it would be a fault long before it came round.
        let is_trusted =
            !self.wrapping.may_wrap(address) || self.cfg.dominates(block, self.cfg[inner].latch) && is_slow();
        inductions.footprints(address, bytes, block, id).filter(|_| is_trusted)
    }

    fn find_rows(&mut self, references: &[Reference], id: LoopId, scope: ScopeId) {
        let inductions = self.inductions.as_ref().expect("it has a loop");
        let known: Vec<_> = references.iter().filter_map(|it| Some((it, self.footprints(it, id)?))).collect();
        for (store, written) in known.iter().filter(|it| it.0.writes) {
            for (other, reached) in &known {
                // Constant distances are left to the graph, which also knows how far apart the iterations are.
                let is_constant = || {
                    let gap = inductions.sums.of(store.address).minus(&inductions.sums.of(other.address));
                    let stride = inductions.stride(store.address, id);
                    gap.as_number().and(stride.and_then(|it| it.as_number())).is_some()
                };
                if inductions.are_apart(written, reached, id) {
                    self.facts.entry(store.value).or_default().stores = vec![store.value.0];
                    self.facts.entry(other.value).or_default().apart_from.push((scope, store.value.0));
                    self.graph.remarks.extend((!is_constant()).then_some(Remark::DisjointRows));
                }
            }
        }
    }

    /// Whether each iteration writes all of the array before it does anything else with it.
    fn is_filled_first(&self, object: ObjectId, references: &[Reference], id: LoopId) -> bool {
        let (cfg, block, inductions) = (self.cfg, references[0].block, self.inductions.as_ref());
        let around = std::iter::successors(cfg.loop_of(block), |&it| cfg[it].parent);
        let nest: Vec<LoopId> = around.take_while(|&it| it != id).collect();
        let Some((&outermost, inductions)) = nest.last().zip(inductions) else { return false };
        let (filling, others) =
            references.split_at(references.iter().take_while(|it| cfg.contains(outermost, it.block)).count());
        // One under an `if` counts if the `else` has its like.
        let is_sure = |it: &Reference| {
            let is_other_side = |other: &Reference| {
                other.block != it.block
                    && cfg.predecessors(other.block) == cfg.predecessors(it.block)
                    && inductions.sums.of(other.address).minus(&inductions.sums.of(it.address)).as_number()
                        == Some(0)
                    && other.bytes == it.bytes
            };
            let is_always = |block| nest.iter().all(|&it| cfg.dominates(block, cfg[it].latch));
            let is_in_branch = || matches!(cfg.predecessors(it.block), &[fork] if is_always(fork));
            cfg.loop_of(it.block) == Some(nest[0])
                && (is_always(it.block) || is_in_branch() && filling.iter().any(is_other_side))
        };
        let covered = || {
            let first = inductions.sums.of(filling[0].address);
            let place = |it: &Reference| {
                let place = inductions.sums.of(it.address).minus(&first).as_number()?;
                it.writes.then_some((place, i64::from(it.bytes)))
            };
            let mut pieces: Vec<(i64, i64)> = filling.iter().map(place).collect::<Option<_>>()?;
            pieces.sort_unstable();
            pieces.dedup();
            let row = pieces
                .iter()
                .try_fold(0, |bytes, it| (it.0 == pieces[0].0 + bytes).then_some(bytes + it.1))?;
            let mut steps = inductions.constant_steps(filling[0].address, &nest)?;
            steps.sort_unstable();
            steps
                .iter()
                .try_fold(row, |bytes, &(stride, count)| bytes.checked_mul(count).filter(|_| stride == bytes))
        };
        filling.len() <= MOST_FILLING_STORES
            && filling.iter().all(is_sure)
            && others
                .iter()
                .all(|it| !cfg.contains(outermost, it.block) && cfg.dominates(cfg[nest[0]].latch, it.block))
            && covered() == Some(self.graph[object].size.into())
    }
}
