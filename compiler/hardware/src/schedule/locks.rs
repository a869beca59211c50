//! Where a pass of a streamed loop must wait for the pass before it, for longer than is known.

use std::collections::BTreeMap;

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

/// No token enters stage `from` until the one before it has reached `release` of stage `to`.
pub struct Lock {
    pub from: usize,
    pub to: usize,
    pub release: Release,
    pub when: When,
    /// The `Again`, `Next` or access that is waited for.
    pub cause: Id,
}

pub fn find(flow: &Flow, scope: ScopeId, places: &[Place]) -> Vec<Lock> {
    if !flow.subject.is_streamed(scope) {
        return Vec::new();
    }
    let mut locks: BTreeMap<(usize, usize, bool), Lock> = BTreeMap::new();
    let mut add = |from, to, release, when: &When, cause| {
        let fresh = Lock { from, to, release, when: When::default(), cause };
        let lock = locks.entry((from, to, when.always)).or_insert(fresh);
        lock.when.include(when);
        if release > lock.release {
            (lock.release, lock.cause) = (release, cause);
        }
    };
    let place = |id: Id| places[id.index()];

    let again = flow.again(scope);
    if (place(again).stage, place(again).start) != (0, 0) && !flow.remedies.speculative.contains(&scope) {
        add(0, place(again).stage, Release::At(place(again).start), &When::ALWAYS, again);
    }
    for next in flow.members_of_kind(scope, Kind::Next) {
        let (read, written) = (place(flow.graph[next].args[0]), place(next));
        if read.stage != written.stage {
            add(read.stage, written.stage, Release::At(written.start), &When::ALWAYS, next);
        }
    }
    for hazard in flow.hazards.carried.iter().filter(|hazard| hazard.scope == scope) {
        let [earlier, later] = [hazard.earlier, hazard.later].map(|index| flow.graph.accesses[index].node);
        let [first, second] =
            [earlier, later].map(|id| flow.member_for(id, scope).expect("it is in the loop"));
        // Passes stay in order, so what comes later in the pipeline anyway needs no lock.
        if place(second).stage < place(first).stage + usize::from(flow.ends_stage(first)) {
            let to = place(first).stage + usize::from(flow.role(first) == Role::Between);
            add(place(second).stage, to, Release::Leaving, &hazard.when, earlier);
        }
    }
    locks.into_values().collect()
}
