//! Where a token must wait for the one before it, for longer than is known.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::printing::{may_end_launch, prints};
use super::{Role, Schedule};
use crate::graph::{Graph, Kind, NodeId, ScopeId, When};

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
    /// The `Again`, `Next` or access that is waited for.
    pub cause: NodeId,
}

impl Lock {
    fn new(from: usize, to: usize, release: Release, cause: NodeId) -> Lock {
        Lock { from, to, release, tokens: 1, when: When::Always, cause }
    }

    /// Whether no token that passes this lock can be held by the other.
    fn implies(&self, other: &Lock) -> bool {
        self.from <= other.from
            && (self.to, self.release) >= (other.to, other.release)
            && self.tokens <= other.tokens
            && self.when.includes(&other.when)
    }
}

pub fn find(graph: &Graph, schedule: &Schedule, scope: ScopeId) -> Vec<Lock> {
    let mut wanted = between_transfers(graph, schedule, scope);
    if graph[scope].pipelined {
        wanted.extend(for_values(graph, schedule, scope));
        wanted.extend(for_accesses(graph, schedule, scope));
        wanted.extend(before_printing(graph, schedule, scope));
    }
    without_implied(graph, merged(wanted))
}

/// Locks over the same stages become one.
fn merged(wanted: Vec<Lock>) -> Vec<Lock> {
    let mut locks = BTreeMap::new();
    for new in wanted {
        let fresh = Lock { when: When::Never, ..new };
        let lock = locks.entry((new.from, new.to, new.when.is_always(), new.tokens)).or_insert(fresh);
        lock.when.include(&new.when);
        if new.release > lock.release {
            (lock.release, lock.cause) = (new.release, new.cause);
        }
    }
    locks.into_values().collect()
}

/// A lock for one object is no reason to drop that for another, as each has a remedy of its own.
fn without_implied(graph: &Graph, mut locks: Vec<Lock>) -> Vec<Lock> {
    locks.sort_by_key(|lock| {
        (lock.from, Reverse((lock.to, lock.release)), lock.tokens, !lock.when.is_always())
    });
    let object = |lock: &Lock| graph.access(lock.cause).map(|access| access.object);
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
    let mut locks =
        Vec::from_iter((is_late && !graph.choices.speculated.contains(&scope)).then(|| until(0, again)));
    for &next in &flow.members[scope] {
        if let Kind::Next { phi, distance, .. } = graph[next].kind
            && stage_of[phi] != stage_of[next]
        {
            locks.push(Lock { tokens: distance, ..until(stage_of[phi], next) });
        }
    }
    locks
}

fn for_accesses(graph: &Graph, schedule: &Schedule, scope: ScopeId) -> Vec<Lock> {
    let Schedule { flow, stage_of, .. } = schedule;
    let member = |id: NodeId| flow.member_for(graph, id, scope).expect("it is in the loop");
    let mut locks = Vec::new();
    for later in graph.accesses.values() {
        for carried in later.dependences.carried.iter().filter(|it| it.scope == scope) {
            let from = stage_of[member(later.node)];
            // Iterations stay in order, so what comes later in the pipeline anyway needs no lock.
            let is_overtaken =
                |&id: &NodeId| from < stage_of[member(id)] + usize::from(flow.ends_stage(member(id)));
            let earlier = carried.on.iter().map(|&it| graph[it].node).filter(is_overtaken);
            if let Some(last) = earlier.max_by_key(|&id| last_stage(schedule, member(id))) {
                let lock = Lock::new(from, last_stage(schedule, member(last)), Release::Leaving, last);
                locks.push(Lock { tokens: carried.distance, when: carried.when.clone(), ..lock });
            }
        }
    }
    locks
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
