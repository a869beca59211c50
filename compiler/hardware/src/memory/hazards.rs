//! The order that accesses must keep, and what it takes to keep it.

use std::collections::{BTreeMap, BTreeSet};

use fixedbitset::FixedBitSet;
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

    pub fn includes(&self, other: &When) -> bool {
        self.always || !other.always && self.overlapping.is_superset(&other.overlapping)
    }
}

/// An access depends on these of an earlier iteration of the loop. All are to one object.
pub struct Carried {
    pub scope: ScopeId,
    pub earlier: Vec<usize>,
    pub later: usize,
    /// The fewest iterations between the two.
    pub distance: u32,
    pub when: When,
}

/// Writes to one object, or transfers, that make a load's cache stale.
pub struct Invalidation {
    pub by: Vec<usize>,
    pub when: When,
}

/// Accesses go by their index.
pub struct Hazards {
    /// For each access, those in the same iteration that must be over before it starts, but for what that implies.
    pub after: Vec<Vec<usize>>,
    pub carried: Vec<Carried>,
    /// For each write: when it is over only once the memory has acknowledged it.
    pub acknowledged: Vec<When>,
    /// For each load.
    pub invalidations: Vec<Vec<Invalidation>>,
    pub remarks: BTreeSet<Remark>,
}

/// Where nodes of one kind stand, for asking what can come before what. All of a loop nest is one place.
struct Places {
    barriers: Vec<Id>,
    fences: Vec<Id>,
    of_scopes: Vec<Option<Id>>,
}

impl Places {
    fn new(graph: &Graph) -> Places {
        let mut places =
            Places { barriers: Vec::new(), fences: Vec::new(), of_scopes: vec![None; graph.scopes.len()] };
        for id in graph.ids() {
            let scope = graph[id].scope;
            match graph[id].kind {
                Kind::First => {
                    places.of_scopes[scope] =
                        graph.scopes[scope].parent.and_then(|it| places.of_scopes[it]).or(Some(id));
                }
                Kind::Barrier => places.barriers.push(places.of(graph, id)),
                Kind::Fence => places.fences.push(places.of(graph, id)),
                _ => {}
            }
        }
        places
    }

    fn of(&self, graph: &Graph, id: Id) -> Id {
        self.of_scopes[graph[id].scope].unwrap_or(id)
    }
}

fn first_from(places: &[Id], from: Id) -> Option<Id> {
    places.get(places.partition_point(|&it| it < from)).copied()
}

impl Hazards {
    pub fn new(graph: &Graph, objects: &[Object]) -> Hazards {
        let (aliasing, places, count) =
            (Aliasing::new(graph, objects), Places::new(graph), graph.accesses.len());
        let mut hazards = Hazards {
            after: vec![Vec::new(); count],
            carried: Vec::new(),
            acknowledged: vec![When::default(); count],
            invalidations: (0..count).map(|_| Vec::new()).collect(),
            remarks: BTreeSet::new(),
        };
        let mut memories = BTreeMap::<_, Vec<usize>>::new();
        for (index, access) in graph.accesses.iter().enumerate() {
            if access.volatile || first_from(&places.fences, places.of(graph, access.node)).is_some() {
                hazards.acknowledged[index] = When::ALWAYS;
            }
            memories.entry((access.object, access.bank)).or_default().push(index);
        }
        let mut finder = Finder {
            aliasing: &aliasing,
            places: &places,
            next_barriers: graph
                .accesses
                .iter()
                .map(|it| first_from(&places.barriers, places.of(graph, it.node)))
                .collect(),
            before: Vec::with_capacity(count),
            hazards: &mut hazards,
        };
        for (later, access) in graph.accesses.iter().enumerate() {
            let mut before = FixedBitSet::with_capacity(count);
            for others in memories.values() {
                let other = &graph.accesses[others[0]];
                if other.object == access.object || aliasing.is_open(other) && aliasing.is_open(access) {
                    finder.order(others, later, &mut before);
                }
            }
            finder.before.push(before);
        }
        hazards.order_at_fences(graph, objects, &places);
        hazards
    }

    /// Past a fence, an item that is received may tell of another kernel's writes, and one that is
    /// sent tells that this kernel's accesses are over. Within an iteration the stages see to that.
    fn order_at_fences(&mut self, graph: &Graph, objects: &[Object], places: &Places) {
        let fences: Vec<Id> = graph.ids().filter(|&id| graph[id].kind == Kind::Fence).collect();
        let indexed = || graph.accesses.iter().enumerate().filter(|_| !fences.is_empty());
        let shared: Vec<_> =
            indexed().filter(|it| objects[it.1.object].space == Some(Space::Global)).collect();
        for (index, transfer) in indexed() {
            let Some(End { receives, .. }) = objects[transfer.object].end() else { continue };
            let next_fence = first_from(&places.fences, places.of(graph, transfer.node));
            for &other in &shared {
                let ((earlier, a), (later, b)) =
                    if receives { ((index, transfer), other) } else { (other, (index, transfer)) };
                if receives && next_fence.is_some_and(|fence| fence <= places.of(graph, b.node)) {
                    self.invalidations[later].push(Invalidation { by: vec![earlier], when: When::ALWAYS });
                }
                let common = graph.common_scope(graph[a.node].scope, graph[b.node].scope);
                let parts_iterations = |&scope: &ScopeId| {
                    fences
                        .iter()
                        .any(|&it| graph.encloses(scope, graph[it].scope) && (a.node < it || it < b.node))
                };
                if let Some(scope) =
                    graph.ancestry(common).filter(|&scope| scope != TOP).find(parts_iterations)
                {
                    let earlier = vec![earlier];
                    self.carried.push(Carried { scope, earlier, later, distance: 1, when: When::ALWAYS });
                }
            }
        }
    }
}

struct Finder<'a> {
    aliasing: &'a Aliasing<'a>,
    places: &'a Places,
    /// For each access, the place of the first barrier that can follow it.
    next_barriers: Vec<Option<Id>>,
    /// For each access so far, all that `after` makes it wait for.
    before: Vec<FixedBitSet>,
    hazards: &'a mut Hazards,
}

impl Finder<'_> {
    /// Finds what `later` needs of `others`, which are all the accesses to one memory.
    fn order(&mut self, others: &[usize], later: usize, before: &mut FixedBitSet) {
        let (aliasing, graph) = (self.aliasing, self.aliasing.graph);
        let b = &graph.accesses[later];
        let (when, place) = (When::between(&graph.accesses[others[0]], b), self.places.of(graph, b.node));
        // Through a fence or a barrier, another work-item's write can come before, at any address.
        let follows_fence = self.places.fences.first().is_some_and(|&fence| fence <= place);
        let (mut carried, mut writes) = (BTreeMap::<_, Vec<usize>>::new(), Vec::new());
        for &earlier in others.iter().rev() {
            let a = &graph.accesses[earlier];
            // What goes through one unit stays in order by itself.
            if earlier == later || !aliasing.related(a, b) {
                continue;
            }
            let mut follows = earlier < later && aliasing.meet(a, b);
            if follows && graph[a.node].scope == graph[b.node].scope && !before.put(earlier) {
                self.hazards.after[later].push(earlier);
                before.union_with(&self.before[earlier]);
            }
            let common = graph.common_scope(graph[a.node].scope, graph[b.node].scope);
            for scope in graph.ancestry(common).filter(|&scope| scope != TOP) {
                let Some(distance) = self.distance(a, b, scope) else { continue };
                carried.entry((scope, distance)).or_default().push(earlier);
                follows = true;
                // An inner loop that keeps the order of the two keeps it for the outer ones as well.
                if distance == 1 {
                    break;
                }
            }
            follows |= follows_fence || self.next_barriers[earlier].is_some_and(|barrier| barrier <= place);
            if follows && a.writes() {
                self.hazards.acknowledged[earlier].include(&when);
                writes.push(earlier);
            }
        }
        for ((scope, distance), earlier) in carried {
            self.hazards.carried.push(Carried { scope, earlier, later, distance, when: when.clone() });
        }
        if !writes.is_empty() && !b.writes() {
            self.hazards.invalidations[later].push(Invalidation { by: writes, when });
        }
    }

    /// The fewest iterations of the loop by which `later` can follow `earlier` and depend on it.
    fn distance(&mut self, earlier: &Access, later: &Access, scope: ScopeId) -> Option<u32> {
        if !self.aliasing.meet_across_iterations(earlier, later, scope) {
            return None;
        }
        let distance = earlier.promises.dependence_distance(&later.promises, scope);
        if distance != Some(1) {
            self.hazards.remarks.insert(distance.map_or(Remark::Ivdep, |_| Remark::Safelen));
        }
        distance
    }
}
