//! Makes a read past an edge a fault only where its value is used.
//!
//! A load whose value may be dropped gives a bit beside it, which says that it was outside. The bit goes wherever
//! the value does, and a choice or a condition that drops the one drops the other. It is a fault where the value
//! decides an effect, or is stored.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntitySet, SecondaryMap};
use gatecl_bitstreams::FaultKind;
use gatecl_boards::BoardSpec;
use gatecl_ir::{Location, Remark};
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::analysis::Uses;
use crate::graph::{Access, Graph, Kind, NodeId, ObjectId, Rebuild};

/// Each takes a bit beside every value that it reaches. Loads from any more are checked at once.
const MOST_SOURCES: usize = 64;

/// What a fault names.
type Source = (ObjectId, Location);
/// For each source that a value may come from, the bit that says that it was read outside.
type Taints = BTreeMap<Source, NodeId>;

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let droppable = Uses::new(graph).droppable_loads();
    let sources: BTreeSet<Source> = droppable.iter().map(|&it| source(graph, it)).collect();
    let sources: Vec<Source> = sources.into_iter().take(MOST_SOURCES).collect();
    let mut deferred = EntitySet::new();
    deferred.extend(droppable.into_iter().filter(|&it| sources.contains(&source(graph, it))));
    if deferred.is_empty() {
        return;
    }
    // Their neighbours are checked apart too, so that they can still become one access.
    let place = |it: &Access| (it.object, graph.scope_of(it));
    let places: BTreeSet<_> = deferred.iter().filter_map(|it| graph.access(it)).map(place).collect();
    let (reaching, mut taints) =
        (reaching(graph, &sources, &deferred), FxHashMap::<NodeId, Taints>::default());
    *graph = Rebuild::run(graph, |pass, id| {
        let mut tracker = Tracker { pass, taints: &taints };
        let (new, own) = match (&graph[id].kind, graph.access(id)) {
            (_, Some(load)) if !load.writes() && !load.volatile && places.contains(&place(load)) => {
                tracker.load(load, deferred.contains(id))
            }
            (&Kind::Phi { initial, first }, _) => {
                let reached = (0..).zip(&sources).filter(|it| reaching[id] >> it.0 & 1 == 1);
                (
                    tracker.pass.copy(id),
                    reached.map(|(_, &it)| (it, tracker.phi(it, initial, first))).collect(),
                )
            }
            _ => {
                let own = tracker.through(id);
                (tracker.pass.copy(id), own)
            }
        };
        taints.extend((!own.is_empty()).then_some((id, own)));
        Some(new)
    });
    graph.remarks.insert(Remark::DeferredCheck);
}

fn source(graph: &Graph, load: NodeId) -> Source {
    (graph.access(load).expect("it is a load").object, graph[load].at)
}

/// For each node, a bit for each source that it may come from.
fn reaching(graph: &Graph, sources: &[Source], deferred: &EntitySet<NodeId>) -> SecondaryMap<NodeId, u64> {
    let (mut reaching, mut has_grown) = (SecondaryMap::<NodeId, u64>::new(), true);
    while std::mem::take(&mut has_grown) {
        for id in graph.ids().filter(|&id| deferred.contains(id) || !graph[id].kind.has_effect()) {
            let own = deferred.contains(id).then(|| sources.binary_search(&source(graph, id)).ok()).flatten();
            let all =
                graph.operands(id).iter().fold(own.map_or(0, |at| 1 << at), |all, &it| all | reaching[it]);
            let target = if let Kind::Next { phi, .. } = graph[id].kind { phi } else { id };
            has_grown |= target != id && all & !reaching[target] != 0;
            reaching[target] |= all;
        }
    }
    reaching
}

struct Tracker<'a, 'g> {
    pass: &'a mut Rebuild<'g>,
    taints: &'a FxHashMap<NodeId, Taints>,
}

impl Tracker<'_, '_> {
    fn bit(&mut self, id: NodeId, source: Source) -> NodeId {
        let known = self.taints.get(&id).and_then(|it| it.get(&source));
        known.copied().unwrap_or_else(|| self.pass.new.constant(1, 0))
    }

    fn any(&mut self, ids: impl IntoIterator<Item = NodeId>, source: Source) -> NodeId {
        ids.into_iter().fold(self.pass.new.constant(1, 0), |any, id| {
            let bit = self.bit(id, source);
            self.pass.new.or(any, bit)
        })
    }

    fn each_source(&mut self, ids: &[NodeId], mut bit: impl FnMut(&mut Self, Source) -> NodeId) -> Taints {
        let reached = ids.iter().filter_map(|it| self.taints.get(it)).flat_map(|it| it.keys().copied());
        reached.collect::<BTreeSet<_>>().into_iter().map(|it| (it, bit(self, it))).collect()
    }

    fn phi(&mut self, source: Source, initial: NodeId, first: NodeId) -> NodeId {
        let kind = Kind::Phi { initial: self.bit(initial, source), first: self.pass.get(first) };
        self.pass.new.add(kind, 1)
    }

    fn of_access(&mut self, access: &Access) -> Taints {
        self.each_source(&self.pass.old.operands(access.node), |this, source| {
            let (decides, asks) =
                (this.bit(access.active, source), this.any(access.request.parts().map(|it| it.1), source));
            let matters = this.pass.new.and(this.pass.get(access.active), asks);
            this.pass.new.or(decides, matters)
        })
    }

    fn fail(&mut self, taints: Taints) -> Taints {
        let here = self.pass.new.at;
        for ((object, at), condition) in taints {
            self.pass.new.at = at;
            self.pass.new.add_fault(FaultKind::OutOfBoundsRead, Some(object), condition);
        }
        self.pass.new.at = here;
        Taints::new()
    }

    fn load(&mut self, old: &Access, is_deferred: bool) -> (NodeId, Taints) {
        let (mut taints, mut load) = (self.of_access(old), self.pass.access(old));
        let graph = &mut self.pass.new;
        let inside = graph.is_inside(load.object, load.offset(), load.bytes);
        let outside = graph.and_not(load.active, inside);
        let own = taints.entry(source(self.pass.old, old.node)).or_insert(outside);
        *own = graph.or(*own, outside);
        let taints = if is_deferred { taints } else { self.fail(taints) };
        load.source.is_checked_later = true;
        (self.pass.new.add_access(load, self.pass.old.width(old.node)), taints)
    }

    fn through(&mut self, id: NodeId) -> Taints {
        let old = self.pass.old;
        let operands = old.operands(id);
        if let Some(access) = old.access(id) {
            let taints = self.of_access(access);
            return self.fail(taints);
        }
        if let Kind::Next { phi, value, .. } = old[id].kind {
            for (&source, &phi) in self.taints.get(&phi).into_iter().flatten() {
                let next = self.bit(value, source);
                self.pass.new.add_next(phi, next);
            }
            return Taints::new();
        }
        let taints = self.each_source(&operands, |this, source| match old.as_op(id) {
            Some((Op::Mux, &[select, then, otherwise])) => {
                let [of_select, then, otherwise] = [select, then, otherwise].map(|it| this.bit(it, source));
                let chosen = this.pass.new.mux(this.pass.get(select), then, otherwise);
                this.pass.new.or(of_select, chosen)
            }
            Some((op @ (Op::And | Op::Or), &[a, b])) if old.width(id) == 1 => {
                let [of_a, of_b] =
                    [(a, b), (b, a)].map(|(own, other)| this.unless_decided(op, own, other, source));
                this.pass.new.or(of_a, of_b)
            }
            _ => this.any(operands.clone(), source),
        });
        if old[id].kind.has_effect() { self.fail(taints) } else { taints }
    }

    /// The bit of `own`, unless a sound value of `other` decides the operation alone.
    fn unless_decided(&mut self, op: &Op, own: NodeId, other: NodeId, source: Source) -> NodeId {
        let (bit, value, graph) = (self.bit(own, source), self.pass.get(other), &mut self.pass.new);
        let leaves_open = if *op == Op::And { value } else { graph.not(value) };
        let unsound = self.taints.get(&other).into_iter().flat_map(|it| it.values());
        let matters = unsound.fold(leaves_open, |any, &it| graph.or(any, it));
        graph.and(bit, matters)
    }
}
