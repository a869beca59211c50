//! Where a token must wait for the one before it, for longer than is known.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::memory_order::gap_after;
use super::printing::{may_end_launch, prints};
use super::{Dependence, Role, Schedule};
use crate::graph::{Action, Graph, Kind, NodeId, ScopeId, Wait, When};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    /// When the token is at this time in the stage's pipeline.
    At(u32),
    /// When it leaves the stage, with all its requests answered.
    Leaving,
}

/// No token enters stage `from` while `tokens` before it have yet to reach `release` of stage `to`.
pub struct Lock {
    pub from: usize,
    pub to: usize,
    pub release: Release,
    pub tokens: u32,
    pub when: When,
    pub wait: Wait,
    /// In the place of `tokens`, the token's own number of those that may be before it.
    pub clearance: Option<NodeId>,
    pub dependence: Dependence,
}

impl Lock {
    fn new(from: usize, to: usize, release: Release, cause: NodeId) -> Lock {
        let dependence = Dependence { cause, waiter: cause };
        Lock {
            from,
            to,
            release,
            tokens: 1,
            when: When::Always,
            wait: Wait::Fixed,
            clearance: None,
            dependence,
        }
    }

    /// Whether it holds tokens in every launch, whatever their addresses.
    pub fn is_certain(&self) -> bool {
        self.when.is_always() && self.clearance.is_none()
    }

    /// Whether no token that passes this lock can be held by the other.
    fn implies(&self, other: &Lock) -> bool {
        self.from <= other.from
            && (self.to, self.release) >= (other.to, other.release)
            && self.tokens <= other.tokens
            && self.clearance.is_none()
            && (other.clearance.is_none() || self.tokens == 1)
            && self.when.includes(&other.when)
    }
}

pub fn find(graph: &Graph, schedule: &Schedule, scope: ScopeId) -> Vec<Lock> {
    let mut wanted = between_transfers(graph, schedule, scope);
    if graph[scope].pipelined {
        wanted.extend(for_values(graph, schedule, scope));
        wanted.extend(for_accesses(graph, schedule, scope));
        wanted.extend(for_concurrency(graph, schedule, scope));
        wanted.extend(before_printing(graph, schedule, scope));
    }
    without_implied(graph, merged(wanted))
}

/// Locks over the same stages become one.
fn merged(wanted: Vec<Lock>) -> Vec<Lock> {
    let mut locks = BTreeMap::new();
    for new in wanted {
        let fresh = Lock { when: When::Never, ..new };
        let lock =
            locks.entry((new.from, new.to, new.when.is_always(), new.tokens, new.clearance)).or_insert(fresh);
        lock.when.include(&new.when);
        if new.release > lock.release {
            (lock.release, lock.dependence) = (new.release, new.dependence);
        }
    }
    locks.into_values().collect()
}

/// A lock for one object is no reason to drop that for another, as each has a remedy of its own.
fn without_implied(graph: &Graph, mut locks: Vec<Lock>) -> Vec<Lock> {
    locks.sort_by_key(|lock| {
        (lock.from, Reverse((lock.to, lock.release)), lock.tokens, !lock.when.is_always())
    });
    let object = |lock: &Lock| graph.access(lock.dependence.cause).map(|access| access.object);
    let mut needed: Vec<Lock> = Vec::new();
    for lock in locks {
        let is_implied = |by: &Lock| object(by) == object(&lock) && by.implies(&lock);
        if object(&lock).is_none() || !needed.iter().rev().any(is_implied) {
            needed.push(lock);
        }
    }
    needed
}

/// The stage that a token leaves when this member is over.
fn last_stage(schedule: &Schedule, member: NodeId) -> usize {
    schedule.stage_of[member] + usize::from(schedule.flow.role(member) == Role::Between)
}

/// An iteration waits for the condition of the one before, and for what a later stage carries over.
fn for_values(graph: &Graph, schedule: &Schedule, scope: ScopeId) -> Vec<Lock> {
    let Schedule { flow, stage_of, timings, .. } = schedule;
    let until = |from: usize, id: NodeId| Lock::new(from, stage_of[id], Release::At(timings[id].start), id);
    let (again, _) = flow.conditions[scope];
    let is_late = (stage_of[again], timings[again].start) != (0, 0);
    let mut locks = Vec::from_iter(
        (is_late && !graph.choices.speculated.contains(&scope))
            .then(|| Lock { tokens: graph.contexts(scope), ..until(0, again) }),
    );
    for &next in &flow.members[scope] {
        if let Kind::Next { phi, distance, .. } = graph[next].kind
            && stage_of[phi] != stage_of[next]
        {
            locks.push(Lock {
                tokens: distance,
                dependence: Dependence { cause: next, waiter: phi },
                ..until(stage_of[phi], next)
            });
        }
    }
    locks
}

fn for_accesses(graph: &Graph, schedule: &Schedule, scope: ScopeId) -> Vec<Lock> {
    let mut locks = Vec::new();
    for later in graph.accesses.values() {
        for carried in later.dependences.carried.iter().filter(|it| it.scope == scope) {
            let clearance = later.clearance.filter(|_| carried.wait == Wait::Compared);
            let each = carried
                .on
                .iter()
                .filter_map(|&it| between_accesses(graph, schedule, scope, graph[it].node, later.node));
            // Within a stage, the pipeline's own times keep a fixed distance.
            let needed =
                each.filter(|it| clearance.is_some() || it.from < it.to || it.release == Release::Leaving);
            let lock = needed.max_by_key(|it| (it.to, it.release));
            locks.extend(lock.map(|it| Lock {
                tokens: carried.distance,
                when: carried.when.clone(),
                wait: carried.wait,
                clearance,
                ..it
            }));
        }
    }
    locks
}

/// What keeps `later` from overtaking `earlier` of the loop's last iteration. Iterations stay in order, so what comes
/// later in the pipeline anyway needs nothing.
pub fn between_accesses(
    graph: &Graph,
    schedule: &Schedule,
    scope: ScopeId,
    earlier: NodeId,
    later: NodeId,
) -> Option<Lock> {
    let Schedule { flow, stage_of, timings, .. } = schedule;
    let [awaited, waiting] =
        [earlier, later].map(|it| flow.member_for(graph, it, scope).expect("it is in the loop"));
    let (from, to) = (stage_of[waiting], last_stage(schedule, awaited));
    let (release, is_overtaken) = match flow.ends_stage(awaited) {
        true => (Release::Leaving, from <= stage_of[awaited]),
        false => {
            let is_early = || {
                !flow.ends_stage(waiting)
                    && timings[waiting].start + 1 < timings[awaited].start + gap_after(graph, awaited)
            };
            (Release::At(timings[awaited].start), from < to || from == to && is_early())
        }
    };
    is_overtaken.then(|| Lock {
        dependence: Dependence { cause: earlier, waiter: later },
        ..Lock::new(from, to, release, earlier)
    })
}

/// An iteration is over once its last stores are on their way.
fn for_concurrency(graph: &Graph, schedule: &Schedule, scope: ScopeId) -> Option<Lock> {
    let tokens = graph[scope].pragmas.concurrency?;
    let (Schedule { flow, stage_of, timings, .. }, last) =
        (schedule, schedule.bodies[scope].stages.len() - 1);
    let members = || flow.members[scope].iter().copied().filter(|&it| stage_of[it] == last);
    let is_store = |it: NodeId| graph.access(it).is_some_and(|it| it.action == Action::Store);
    let only_stores = members().filter(|&it| flow.ends_stage(it)).all(is_store);
    let issue = members().filter(|&it| flow.ends_stage(it)).map(|it| timings[it].start).max();
    let release = issue.filter(|_| only_stores).map_or(Release::Leaving, Release::At);
    Some(Lock { tokens, ..Lock::new(0, last, release, graph.loop_ends()[scope].0) })
}

/// An iteration prints only once the one before can no longer end the launch.
fn before_printing(graph: &Graph, schedule: &Schedule, scope: ScopeId) -> Option<Lock> {
    graph.header.printf_buffer?;
    let live = graph.ids().filter(|&id| schedule.flow.role(id) != Role::Dead);
    let inside: Vec<_> =
        live.filter_map(|id| Some((id, schedule.flow.member_for(graph, id, scope)?))).collect();
    let printing = inside.iter().copied().filter(|it| prints(graph, it.0));
    let (from, cause) = printing.map(|(id, member)| (schedule.stage_of[member], id)).min()?;
    let enders = inside.iter().filter(|it| may_end_launch(graph, it.0));
    let to = enders.map(|it| last_stage(schedule, it.1)).max()?;
    (from < to).then(|| Lock::new(from, to, Release::Leaving, cause))
}

/// All of one token's uses of a channel's end come before the next token's, as far as the next barrier.
fn between_transfers(graph: &Graph, schedule: &Schedule, scope: ScopeId) -> Vec<Lock> {
    let member_for = |id: NodeId| schedule.flow.member_for(graph, id, scope);
    let transfers: Vec<_> = graph.accesses.values().filter(|it| it.is_transfer()).collect();
    if transfers.is_empty() {
        return Vec::new();
    }
    let barriers = graph.ids().filter(|&id| matches!(graph[id].kind, Kind::Barrier { .. }));
    let barriers: Vec<NodeId> = barriers.filter_map(member_for).collect();
    let mut spans = BTreeMap::<_, (NodeId, Lock)>::new();
    for transfer in transfers {
        let Some(member) = member_for(transfer.node).filter(|it| !barriers.contains(it)) else { continue };
        let lock = Lock::new(
            schedule.stage_of[member],
            last_stage(schedule, member),
            Release::Leaving,
            transfer.node,
        );
        let span = spans.entry((transfer.object, barriers.partition_point(|&it| it < member)));
        // One inner loop keeps its own order, so it counts as no span at all.
        span.and_modify(|(first, known)| known.to = if *first == member { known.to } else { lock.to })
            .or_insert((member, Lock { to: lock.from, ..lock }));
    }
    spans.into_values().map(|it| it.1).filter(|lock| lock.from < lock.to).collect()
}
