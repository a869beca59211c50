//! Where a token must wait for the one before it, for longer than is known.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::printing::{may_end_launch, prints};
use super::{Flow, Place, Role};
use crate::graph::{Id, Kind, ScopeId};
use crate::memory::When;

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
    pub cause: Id,
}

impl Lock {
    fn new(from: usize, to: usize, release: Release, cause: Id) -> Lock {
        Lock { from, to, release, tokens: 1, when: When::ALWAYS, cause }
    }

    /// Whether no token that passes this lock can be held by the other.
    fn implies(&self, other: &Lock) -> bool {
        self.from <= other.from
            && (self.to, self.release) >= (other.to, other.release)
            && self.tokens <= other.tokens
            && self.when.includes(&other.when)
    }
}

pub fn find(flow: &Flow, scope: ScopeId, places: &[Place]) -> Vec<Lock> {
    let mut wanted = between_transfers(flow, scope, places);
    if flow.graph.is_streamed(scope) {
        wanted.extend(between_passes(flow, scope, places));
        wanted.extend(before_printing(flow, scope, places));
    }
    let mut locks: BTreeMap<(usize, usize, bool, u32), Lock> = BTreeMap::new();
    for new in wanted {
        let fresh = Lock { when: When::default(), ..new };
        let lock = locks.entry((new.from, new.to, new.when.always, new.tokens)).or_insert(fresh);
        lock.when.include(&new.when);
        if new.release > lock.release {
            (lock.release, lock.cause) = (new.release, new.cause);
        }
    }
    let mut locks: Vec<Lock> = locks.into_values().collect();
    locks.sort_by_key(|lock| (lock.from, Reverse((lock.to, lock.release)), lock.tokens, !lock.when.always));
    // A lock on one object is no reason to drop that on another, as each has a remedy of its own.
    let object = |lock: &Lock| flow.access(lock.cause).map(|access| access.object);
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
fn last_stage(flow: &Flow, member: Id, places: &[Place]) -> usize {
    places[member.index()].stage + usize::from(flow.role(member) == Role::Between)
}

fn between_passes(flow: &Flow, scope: ScopeId, places: &[Place]) -> Vec<Lock> {
    let (place, mut locks) = (|id: Id| places[id.index()], Vec::new());
    let again = flow.again(scope);
    if (place(again).stage, place(again).start) != (0, 0) && !flow.remedies.speculative.contains(&scope) {
        locks.push(Lock::new(0, place(again).stage, Release::At(place(again).start), again));
    }
    for &next in &flow.members[scope] {
        let Kind::Next(tokens) = flow.graph[next].kind else { continue };
        let (read, written) = (place(flow.graph[next].args[0]), place(next));
        if read.stage != written.stage {
            locks.push(Lock {
                tokens,
                ..Lock::new(read.stage, written.stage, Release::At(written.start), next)
            });
        }
    }
    for hazard in flow.hazards.carried.iter().filter(|hazard| hazard.scope == scope) {
        let member = |id: Id| flow.member_for(id, scope).expect("it is in the loop");
        let from = place(member(flow.graph.accesses[hazard.later].node)).stage;
        // Iterations stay in order, so what comes later in the pipeline anyway needs no lock.
        let is_overtaken =
            |&id: &Id| from < place(member(id)).stage + usize::from(flow.ends_stage(member(id)));
        let earlier =
            hazard.earlier.iter().map(|&index| flow.graph.accesses[index].node).filter(is_overtaken);
        if let Some(last) = earlier.max_by_key(|&id| last_stage(flow, member(id), places)) {
            let lock = Lock::new(from, last_stage(flow, member(last), places), Release::Leaving, last);
            locks.push(Lock { tokens: hazard.distance, when: hazard.when.clone(), ..lock });
        }
    }
    locks
}

/// An iteration prints only once the one before can no longer end the launch.
fn before_printing(flow: &Flow, scope: ScopeId, places: &[Place]) -> Option<Lock> {
    flow.subject.printf_buffer()?;
    let live = flow.graph.ids().filter(|&id| flow.role(id) != Role::Dead);
    let inside: Vec<_> = live.filter_map(|id| Some((id, flow.member_for(id, scope)?))).collect();
    let printing = inside.iter().copied().filter(|it| prints(flow, it.0));
    let (from, cause) = printing.map(|(id, member)| (places[member.index()].stage, id)).min()?;
    let enders = inside.iter().filter(|it| may_end_launch(flow, it.0));
    let to = enders.map(|it| last_stage(flow, it.1, places)).max()?;
    (from < to).then(|| Lock::new(from, to, Release::Leaving, cause))
}

/// All of one token's uses of a channel's end come before the next token's, as far as the next barrier.
fn between_transfers(flow: &Flow, scope: ScopeId, places: &[Place]) -> Vec<Lock> {
    let (graph, mut spans) = (flow.graph, BTreeMap::<_, (Id, Lock)>::new());
    let transfers: Vec<_> = graph.accesses.iter().filter(|it| it.is_transfer()).collect();
    let barriers = graph.ids().filter(|&id| !transfers.is_empty() && graph[id].kind == Kind::Barrier);
    let barriers: Vec<Id> = barriers.filter_map(|id| flow.member_for(id, scope)).collect();
    for transfer in transfers {
        let Some(member) = flow.member_for(transfer.node, scope).filter(|it| !barriers.contains(it)) else {
            continue;
        };
        let lock = Lock::new(
            places[member.index()].stage,
            last_stage(flow, member, places),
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
