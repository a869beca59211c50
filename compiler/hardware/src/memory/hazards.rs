//! The order that accesses must keep, and what it takes to keep it.

use std::collections::BTreeSet;

use gatecl_ir::{Remark, Space};

use super::aliasing::Aliasing;
use crate::graph::{Access, Graph, Id, Kind, ScopeId, TOP};
use crate::objects::{End, Object, ObjectId};

/// The launches in which a hazard is real.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct When {
    pub always: bool,
    /// Those in which both arguments of a pair overlap another.
    pub overlapping: BTreeSet<(ObjectId, ObjectId)>,
}

impl When {
    pub const ALWAYS: When = When { always: true, overlapping: BTreeSet::new() };

    fn between(a: &Access, b: &Access) -> When {
        let pair = (a.object != b.object).then_some((a.object.min(b.object), a.object.max(b.object)));
        When { always: pair.is_none(), overlapping: pair.into_iter().collect() }
    }

    pub fn include(&mut self, other: &When) {
        self.always |= other.always;
        self.overlapping.extend(&other.overlapping);
    }
}

/// `later` depends on `earlier` of an earlier pass of the loop.
pub struct Carried {
    pub scope: ScopeId,
    pub earlier: usize,
    pub later: usize,
    /// The fewest passes between the two.
    pub apart: u32,
    pub when: When,
}

/// Accesses go by their index.
pub struct Hazards {
    /// For each access, those in the same pass that must be over before it starts.
    pub after: Vec<Vec<usize>>,
    pub carried: Vec<Carried>,
    /// For each write: when it is over only once the memory has acknowledged it.
    pub acknowledged: Vec<When>,
    /// For each load: the writes that make its cache stale.
    pub stale_after: Vec<Vec<(usize, When)>>,
    pub remarks: BTreeSet<Remark>,
}

impl Hazards {
    pub fn new(graph: &Graph, objects: &[Object]) -> Hazards {
        let (aliasing, count) = (Aliasing::new(graph, objects), graph.accesses.len());
        let of_kind = |kind: Kind| graph.ids().filter(|&id| graph[id].kind == kind).collect::<Vec<Id>>();
        let (barriers, fences) = (of_kind(Kind::Barrier), of_kind(Kind::Fence));
        let can_precede = |a: Id, b: Id| can_precede(graph, a, b);
        let mut hazards = Hazards {
            after: vec![Vec::new(); count],
            carried: Vec::new(),
            acknowledged: vec![When::default(); count],
            stale_after: vec![Vec::new(); count],
            remarks: BTreeSet::new(),
        };
        for (earlier, a) in graph.accesses.iter().enumerate() {
            if a.volatile || fences.iter().any(|&fence| can_precede(a.node, fence)) {
                hazards.acknowledged[earlier] = When::ALWAYS;
            }
            for (later, b) in graph.accesses.iter().enumerate() {
                // What goes through one unit stays in order by itself.
                if earlier == later || !aliasing.related(a, b) {
                    continue;
                }
                let when = When::between(a, b);
                let mut follows = earlier < later && aliasing.meet(a, b);
                if follows && graph[a.node].scope == graph[b.node].scope {
                    hazards.after[later].push(earlier);
                }
                let common = graph.common_scope(graph[a.node].scope, graph[b.node].scope);
                for scope in graph.ancestry(common).filter(|&scope| scope != TOP) {
                    if !aliasing.meet_across_passes(a, b, scope) {
                        continue;
                    }
                    let Some(apart) = aliasing.passes_apart(a, b, scope) else {
                        hazards.remarks.insert(Remark::Ivdep);
                        continue;
                    };
                    hazards.remarks.extend((apart > 1).then_some(Remark::Safelen));
                    hazards.carried.push(Carried { scope, earlier, later, apart, when: when.clone() });
                    follows = true;
                    // An inner loop that keeps the order of the two keeps it for the outer ones as well.
                    if apart == 1 {
                        break;
                    }
                }
                // Through these, another work-item's write can come before, at any address.
                follows |= barriers.iter().any(|&it| can_precede(a.node, it) && can_precede(it, b.node));
                follows |= fences.iter().any(|&fence| can_precede(fence, b.node));
                if follows && a.writes() {
                    hazards.acknowledged[earlier].include(&when);
                    hazards.stale_after[later].push((earlier, when));
                }
            }
        }
        hazards.order_at_fences(graph, objects, &fences);
        hazards
    }

    /// Past a fence, an item that is received may tell of another kernel's writes, and one that is
    /// sent tells that this kernel's accesses are over. Within a pass the stages see to that.
    fn order_at_fences(&mut self, graph: &Graph, objects: &[Object], fences: &[Id]) {
        let indexed = || graph.accesses.iter().enumerate();
        let shared: Vec<_> =
            indexed().filter(|it| objects[it.1.object].space == Some(Space::Global)).collect();
        for (index, transfer) in indexed() {
            let Some(End { receives, .. }) = objects[transfer.object].end() else { continue };
            for &other in &shared {
                let ((earlier, a), (later, b)) =
                    if receives { ((index, transfer), other) } else { (other, (index, transfer)) };
                if receives
                    && fences
                        .iter()
                        .any(|&it| can_precede(graph, a.node, it) && can_precede(graph, it, b.node))
                {
                    self.stale_after[later].push((earlier, When::ALWAYS));
                }
                let common = graph.common_scope(graph[a.node].scope, graph[b.node].scope);
                let parts_passes = |&scope: &ScopeId| {
                    fences
                        .iter()
                        .any(|&it| graph.encloses(scope, graph[it].scope) && (a.node < it || it < b.node))
                };
                if let Some(scope) = graph.ancestry(common).filter(|&scope| scope != TOP).find(parts_passes) {
                    self.carried.push(Carried { scope, earlier, later, apart: 1, when: When::ALWAYS });
                }
            }
        }
    }
}

fn can_precede(graph: &Graph, a: Id, b: Id) -> bool {
    a < b || graph.common_scope(graph[a].scope, graph[b].scope) != TOP
}
