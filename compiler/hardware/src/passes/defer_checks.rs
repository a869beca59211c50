//! Makes a read past an edge a fault only where its value is used.
//!
//! A load whose value may be dropped gives a bit beside it, which says that it was outside. The bit goes wherever
//! the value does, and a choice or a condition that drops the one drops the other. It is a fault where the value
//! decides an effect, or is stored where it cannot be followed.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntitySet, SecondaryMap};
use gatecl_bitstreams::FaultKind;
use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::analysis::{Keeping, Uses, keepings};
use crate::graph::{Access, Graph, Kind, NodeId, ObjectId, Rebuild, Request, ScopeId};
use crate::stored_taints::{Source, Sticky, TaintedPlaces, Taints};

/// Each takes a bit beside every value that it reaches. Loads from any more are checked at once.
const MOST_SOURCES: usize = 64;

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let keepings = keepings(graph);
    let droppable = Uses::new(graph, &keepings).droppable_loads();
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
    let (reaching, in_arrays) = reaching(graph, &sources, &deferred, &keepings);
    let reached = |bits: u64| (0..).zip(&sources).filter(move |it| bits >> it.0 & 1 == 1).map(|it| *it.1);
    let (mut taints, mut stored) = (FxHashMap::<NodeId, Taints>::default(), Stored::default());
    *graph = Rebuild::run(graph, |pass, id| {
        let scope = graph[id].scope;
        let array = graph.access(id).map(|it| it.object).filter(|&it| in_arrays[it] != 0);
        if let Some(array) = array.filter(|&it| !stored.places.contains_key(&(scope, it))) {
            let first = (graph[array].scope != Some(scope)).then(|| stored.firsts[&scope]);
            let sources: Vec<Source> = reached(in_arrays[array]).collect();
            stored
                .places
                .insert((scope, array), TaintedPlaces::new(graph, &mut pass.new, array, &sources, first));
        }
        let mut tracker = Tracker { pass, taints: &taints, stored: &mut stored };
        let (new, own) = match (&graph[id].kind, graph.access(id)) {
            (_, Some(load))
                if !load.writes() && (array.is_some() || !load.volatile && places.contains(&place(load))) =>
            {
                tracker.load(load, deferred.contains(id))
            }
            (_, Some(store)) if keepings.contains_key(&id) => {
                (tracker.store(store, keepings[&id]), Taints::new())
            }
            (Kind::First, _) => {
                (*tracker.stored.firsts.entry(scope).or_insert(tracker.pass.copy(id)), Taints::new())
            }
            (&Kind::Phi { initial, first }, _) => {
                let phi = tracker.pass.copy(id);
                (phi, reached(reaching[id]).map(|it| (it, tracker.phi(it, initial, first))).collect())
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

/// For each node, and each array that is followed by address, a bit for each source that it may come from.
fn reaching(
    graph: &Graph,
    sources: &[Source],
    deferred: &EntitySet<NodeId>,
    keepings: &FxHashMap<NodeId, Keeping>,
) -> (SecondaryMap<NodeId, u64>, SecondaryMap<ObjectId, u64>) {
    let (mut reaching, mut in_arrays, mut has_grown) = (SecondaryMap::new(), SecondaryMap::new(), true);
    while std::mem::take(&mut has_grown) {
        for id in graph.ids() {
            let of_operands = graph.operands(id).iter().fold(0, |all, &it| all | reaching[it]);
            let (target, all): (&mut u64, u64) = match (&graph[id].kind, graph.access(id)) {
                (&Kind::Next { phi, .. }, _) => (&mut reaching[phi], of_operands),
                (_, Some(store)) if keepings.get(&id) == Some(&Keeping::ByAddress) => {
                    (&mut in_arrays[store.object], store.request.data.map_or(0, |it| reaching[it]))
                }
                (_, Some(load)) if !load.writes() => {
                    let own = deferred
                        .contains(id)
                        .then(|| sources.binary_search(&source(graph, id)).ok())
                        .flatten();
                    reaching[id] = own.map_or(0, |at| 1 << at | of_operands) | in_arrays[load.object];
                    continue;
                }
                (kind, _) => {
                    reaching[id] |= if kind.has_effect() { 0 } else { of_operands };
                    continue;
                }
            };
            has_grown |= all & !*target != 0;
            *target |= all;
        }
    }
    (reaching, in_arrays)
}

/// What the arrays hold, at the node that is being rebuilt.
#[derive(Default)]
struct Stored {
    firsts: BTreeMap<ScopeId, NodeId>,
    places: BTreeMap<(ScopeId, ObjectId), TaintedPlaces>,
    /// What each loop's iteration has stored after its last load of each array.
    waiting: BTreeMap<ScopeId, Vec<(ObjectId, Source, NodeId)>>,
}

struct Tracker<'a, 'g> {
    pass: &'a mut Rebuild<'g>,
    taints: &'a FxHashMap<NodeId, Taints>,
    stored: &'a mut Stored,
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
        let mut taints = if is_deferred { taints } else { self.fail(taints) };
        let (graph, place) = (&mut self.pass.new, (self.pass.old.scope_of(old), old.object));
        for (source, bit) in
            self.stored.places.get(&place).map(|it| it.load(graph, &load)).unwrap_or_default()
        {
            taints.entry(source).and_modify(|it| *it = graph.or(*it, bit)).or_insert(bit);
        }
        load.source.is_checked_later = true;
        (graph.add_access(load, self.pass.old.width(old.node)), taints)
    }

    fn store(&mut self, old: &Access, keeping: Keeping) -> NodeId {
        let aim = self.of_access(&Access { request: Request::at(old.offset()), ..old.clone() });
        self.fail(aim);
        let (store, scope) = (self.pass.access(old), self.pass.old.scope_of(old));
        let (data, graph) = (old.request.data.and_then(|it| self.taints.get(&it)), &mut self.pass.new);
        let data: Taints = data
            .into_iter()
            .flatten()
            .map(|(&source, &bit)| (source, graph.and(store.active, bit)))
            .collect();
        graph.remarks.extend((!data.is_empty()).then_some(Remark::StoredTaint));
        match (keeping, self.stored.places.get_mut(&(scope, old.object))) {
            (Keeping::ByAddress, Some(places)) => places.store(graph, &store, &data),
            _ => self
                .stored
                .waiting
                .entry(scope)
                .or_default()
                .extend(data.into_iter().map(|it| (old.object, it.0, it.1))),
        }
        graph.add_access(store, 0)
    }

    /// What waits in an array counts as used if an iteration follows that loads from it.
    fn end_iteration(&mut self, scope: ScopeId, again: NodeId) {
        let (old, again) = (self.pass.old, self.pass.get(again));
        let ended = self.stored.places.extract_if(.., |place, _| place.0 == scope);
        ended.for_each(|it| it.1.close(&mut self.pass.new));
        let waiting = self.stored.waiting.remove(&scope).unwrap_or_default();
        for (array, source, mut bit) in waiting.into_iter().filter(|it| old[it.0].scope != Some(scope)) {
            let is_load =
                |it: &Access| it.object == array && !it.writes() && old.encloses(scope, old.scope_of(it));
            let graph = &mut self.pass.new;
            if old.accesses.values().any(is_load) {
                let is_used = graph.and(bit, again);
                self.fail([(source, is_used)].into());
            } else {
                let mut ever = Sticky::new(graph, 1, Some(self.stored.firsts[&scope]));
                ever.include(graph, bit);
                ever.close(graph);
                bit = ever.value;
            }
            self.stored.waiting.entry(old.parent(scope)).or_default().push((array, source, bit));
        }
    }

    fn through(&mut self, id: NodeId) -> Taints {
        let old = self.pass.old;
        let operands = old.operands(id);
        if let Some(access) = old.access(id) {
            let taints = self.of_access(access);
            return self.fail(taints);
        }
        if let Kind::Again { condition } = old[id].kind {
            self.end_iteration(old[id].scope, condition);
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
