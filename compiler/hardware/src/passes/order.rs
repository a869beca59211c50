//! Finds the dependences between accesses, and what it takes to keep them in order.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use fixedbitset::FixedBitSet;
use gatecl_boards::BoardSpec;
use gatecl_ir::{Remark, Space};

use crate::analysis::{Aliasing, Apart, Early};
use crate::graph::{
    Access, AccessId, Carried, ChannelEnd, Dependences, Graph, Invalidation, Kind, NodeId, ScopeId, Wait,
    When,
};

/// No pipeline holds more iterations.
const FURTHEST: u32 = 1 << 16;

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let mut finder = Finder::new(graph);
    let mut memories = BTreeMap::<_, Vec<AccessId>>::new();
    for (id, access) in &graph.accesses {
        memories.entry((access.object, access.bank)).or_default().push(id);
    }
    for (later, access) in &graph.accesses {
        let mut before = FixedBitSet::with_capacity(graph.accesses.len());
        for others in memories.values() {
            let other = &graph[others[0]];
            if other.object == access.object
                || finder.aliasing.is_open(other) && finder.aliasing.is_open(access)
            {
                finder.order(others, later, &mut before);
            }
        }
        finder.before.push(before);
    }
    finder.order_at_fences();
    let Finder { mut found, remarks, dependent_runs, .. } = finder;
    dependent_runs.into_iter().for_each(|it| graph.scopes[it].depends_on_last_run = true);
    for (id, access) in &mut graph.accesses {
        access.dependences = std::mem::take(&mut found[id]);
    }
    graph.remarks.extend(remarks);
}

/// Where nodes stand, for asking what can come before what. All of a loop nest is one place.
#[derive(Default)]
struct Places {
    barriers: Vec<NodeId>,
    fences: Vec<NodeId>,
    of_scopes: SecondaryMap<ScopeId, Option<NodeId>>,
}

impl Places {
    fn new(graph: &Graph) -> Places {
        let mut places = Places::default();
        for (id, node) in &graph.nodes {
            match node.kind {
                Kind::First => {
                    let outer = graph[node.scope].parent.and_then(|it| places.of_scopes[it]);
                    places.of_scopes[node.scope] = outer.or(Some(id));
                }
                Kind::Barrier { .. } => places.barriers.push(places.of(graph, id)),
                Kind::Fence => places.fences.push(places.of(graph, id)),
                _ => {}
            }
        }
        places
    }

    fn of(&self, graph: &Graph, id: NodeId) -> NodeId {
        self.of_scopes[graph[id].scope].unwrap_or(id)
    }

    /// The first of `places` that can follow the access.
    fn next(&self, graph: &Graph, places: &[NodeId], access: &Access) -> Option<NodeId> {
        let from = self.of(graph, access.node);
        places.get(places.partition_point(|&it| it < from)).copied()
    }
}

struct Finder<'g> {
    graph: &'g Graph,
    aliasing: Aliasing<'g>,
    places: Places,
    next_barriers: PrimaryMap<AccessId, Option<NodeId>>,
    /// For each access so far, all that `after` makes it wait for.
    before: PrimaryMap<AccessId, FixedBitSet>,
    found: PrimaryMap<AccessId, Dependences>,
    remarks: BTreeSet<Remark>,
    early: Early<'g>,
    dependent_runs: BTreeSet<ScopeId>,
}

impl<'g> Finder<'g> {
    fn new(graph: &'g Graph) -> Self {
        let places = Places::new(graph);
        let at_first = |access: &Access| {
            let is_watched = access.volatile || places.next(graph, &places.fences, access).is_some();
            Dependences {
                acknowledged: if is_watched { When::Always } else { When::Never },
                ..Default::default()
            }
        };
        Finder {
            graph,
            aliasing: Aliasing::new(graph),
            next_barriers: graph
                .accesses
                .values()
                .map(|it| places.next(graph, &places.barriers, it))
                .collect(),
            before: PrimaryMap::new(),
            found: graph.accesses.values().map(at_first).collect(),
            remarks: BTreeSet::new(),
            early: Early::new(graph),
            dependent_runs: BTreeSet::new(),
            places,
        }
    }

    /// Finds what `later` needs of `others`, which are all the accesses to one memory.
    fn order(&mut self, others: &[AccessId], later: AccessId, before: &mut FixedBitSet) {
        let graph = self.graph;
        let b = &graph[later];
        let when = match graph[others[0]].object {
            other if other == b.object => When::Always,
            other => When::Overlapping([(other.min(b.object), other.max(b.object))].into()),
        };
        let place = self.places.of(graph, b.node);
        // Through a fence or a barrier, another work-item's write can come before, at any address.
        let follows_fence = self.places.fences.first().is_some_and(|&fence| fence <= place);
        let mut carried = BTreeMap::<_, Vec<AccessId>>::new();
        let mut writes = Vec::new();
        for &earlier in others.iter().rev() {
            let a = &graph[earlier];
            if !self.aliasing.related(a, b) {
                continue;
            }
            let (waits, is_carried) = self.across_iterations(a, b);
            waits.into_iter().for_each(|wait| carried.entry(wait).or_default().push(earlier));
            if earlier == later {
                continue;
            }
            let mut follows = earlier < later && self.aliasing.meet(a, b);
            if follows && graph.scope_of(a) == graph.scope_of(b) && !before.put(earlier.index()) {
                self.found[later].after.push(earlier);
                before.union_with(&self.before[earlier]);
            }
            follows |= is_carried
                || follows_fence
                || self.next_barriers[earlier].is_some_and(|barrier| barrier <= place);
            if follows && a.writes() && graph[a.object].is_buffer() {
                self.found[earlier].acknowledged.include(&when);
                writes.push(earlier);
            }
        }
        for ((scope, distance, wait), on) in carried.into_iter().filter(|it| graph[it.0.0].pipelined) {
            self.found[later].carried.push(Carried { scope, on, distance, when: when.clone(), wait });
        }
        if !writes.is_empty() && !b.writes() {
            self.found[later].invalidations.push(Invalidation { by: writes, when });
        }
    }

    /// The loops in which `later` must wait for `earlier`, each with the turns in between, and whether any carries a
    /// dependence at all.
    fn across_iterations(&mut self, earlier: &Access, later: &Access) -> (Vec<(ScopeId, u32, Wait)>, bool) {
        let graph = self.graph;
        let (common, chosen) = (
            graph.common_scope(graph.scope_of(earlier), graph.scope_of(later)),
            graph.choices.memory(later.object),
        );
        let is_one_object = earlier.object == later.object;
        let writes = (earlier.writes(), later.writes());
        let window =
            chosen.compared.iter().find(|it| (it.scope, it.writes) == (common, writes)).map(|it| it.window);
        // What goes through one unit stays in order by itself. So does, in outer loops, what an inner one keeps in order.
        let (mut waits, mut is_carried, mut is_kept) = (Vec::new(), false, earlier.node == later.node);
        let (mut inner, mut is_in_program_order) = (None, true);
        for scope in graph.loops_around(common) {
            if is_kept && !graph.header.task {
                break;
            }
            if let Some(copies) = chosen.private_copies.filter(|_| graph[later.object].scope == Some(scope)) {
                waits.extend((!is_kept).then_some((scope, copies, Wait::ForCopy)));
                break;
            }
            if let Some((distance, apart)) = self.distance(earlier, later, scope) {
                is_carried = true;
                self.dependent_runs.extend(inner.filter(|_| is_one_object));
                let is_certain =
                    scope == common && apart != Apart::Unknown && distance < window.unwrap_or(u32::MAX);
                let is_comparable = !is_kept
                    && is_one_object
                    && is_in_program_order
                    && !is_certain
                    && self.is_comparable(earlier, later);
                let wait = match window.filter(|_| is_comparable) {
                    Some(0) => (common, 1, Wait::Fixed),
                    Some(window) => (common, window, Wait::Compared),
                    None => (
                        scope,
                        distance * graph.contexts(scope),
                        if is_comparable { Wait::Comparable } else { Wait::Fixed },
                    ),
                };
                waits.extend((!is_kept).then_some(wait));
                is_kept |= distance == 1 || is_comparable && window.is_some();
            }
            // Its runs overtake each other.
            if graph.contexts(scope) > 1 {
                (is_kept, is_in_program_order) = (false, false);
            }
            inner = Some(scope);
        }
        (waits, is_carried)
    }

    /// The fewest iterations of the loop by which `later` can follow `earlier` and depend on it.
    fn distance(&mut self, earlier: &Access, later: &Access, scope: ScopeId) -> Option<(u32, Apart)> {
        let apart = self.aliasing.iterations_apart(earlier, later, scope)?;
        let promised = earlier.source.promises.dependence_distance(&later.source.promises, scope);
        if promised != Some(1) && earlier.node != later.node {
            self.remarks.insert(promised.map_or(Remark::Ivdep, |_| Remark::Safelen));
        }
        let known = if let Apart::Exactly(known) = apart { known } else { 1 };
        Some((promised?.max(known).min(FURTHEST), apart))
    }

    /// Whether both are in one loop, whose iterations know where `earlier` goes before they reach the memory.
    fn is_comparable(&mut self, earlier: &Access, later: &Access) -> bool {
        let (graph, scope) = (self.graph, self.graph.scope_of(earlier));
        let mut is_early = |it: NodeId| self.early.is(it, scope, earlier.object);
        graph[scope].pipelined
            && graph.scope_of(later) == scope
            && is_early(earlier.offset())
            && earlier.request.mask.is_none_or(is_early)
    }

    /// Past a fence, an item that is received may tell of another kernel's writes, and one that is
    /// sent tells that this kernel's accesses are over. Within an iteration the stages see to that.
    fn order_at_fences(&mut self) {
        let graph = self.graph;
        let fences: Vec<NodeId> = graph.ids().filter(|&id| graph[id].kind == Kind::Fence).collect();
        let all = || graph.accesses.iter().filter(|_| !fences.is_empty());
        let shared: Vec<_> = all().filter(|it| graph[it.1.object].space() == Some(Space::Global)).collect();
        for own @ (_, transfer) in all() {
            let Some(ChannelEnd { receives, .. }) = graph[transfer.object].channel_end() else { continue };
            let next_fence = self.places.next(graph, &self.places.fences, transfer);
            for &other in &shared {
                let ((earlier, a), (later, b)) = if receives { (own, other) } else { (other, own) };
                if receives && next_fence.is_some_and(|fence| fence <= self.places.of(graph, b.node)) {
                    self.found[later]
                        .invalidations
                        .push(Invalidation { by: vec![earlier], when: When::Always });
                }
                let parts_iterations = |&scope: &ScopeId| {
                    fences
                        .iter()
                        .any(|&it| graph.encloses(scope, graph[it].scope) && (a.node < it || it < b.node))
                };
                let common = graph.common_scope(graph.scope_of(a), graph.scope_of(b));
                if let Some(scope) = graph.loops_around(common).find(parts_iterations) {
                    self.found[later].carried.push(Carried {
                        scope,
                        on: vec![earlier],
                        distance: 1,
                        when: When::Always,
                        wait: Wait::Fixed,
                    });
                }
            }
        }
    }
}
