//! Takes one kernel through the passes, again where its schedule shows a better choice.

use std::collections::BTreeSet;

use crate::Subject;
use crate::graph::{Graph, Kind, ScopeId, TOP};
use crate::memory::{self, Hazards, Plan, Server, Words, blocks};
use crate::objects::{ObjectId, Storage};
use crate::schedule::{Flow, Schedule};
use crate::shape::Shape;

/// Enough work-items to cover the latency of memory.
const FEWEST_TICKETS: u32 = 64;

/// Remedies for streamed loops whose passes would wait long for each other.
#[derive(Clone, Default, PartialEq)]
pub struct Remedies {
    /// Loops whose condition is known late.
    pub speculative: BTreeSet<ScopeId>,
    /// Buffers in which a pass reads what the one before wrote. They go in the cache for atomics.
    pub resident: BTreeSet<ObjectId>,
    /// Small arrays whose RAM holds a loop back. They become registers.
    pub registers: BTreeSet<ObjectId>,
}

/// A kernel's graph and all that is decided about its memory.
pub struct Lowered {
    pub graph: Graph,
    pub words: Words,
    pub plan: Plan,
    pub hazards: Hazards,
    pub remedies: Remedies,
    /// The objects that could become registers.
    small: BTreeSet<ObjectId>,
}

impl Lowered {
    fn new(subject: &Subject, remedies: Remedies) -> Lowered {
        let graph = crate::convert::convert(subject);
        let small = memory::affordable(&graph, subject);
        let graph =
            memory::fuse_updates(&memory::keep_as_values(graph, subject, &remedies.registers), subject);
        let graph = memory::coalesce(graph, subject);
        let words = Words::new(&graph, subject, &remedies.resident);
        let graph = memory::join_under_masks(graph, subject, &words);
        let graph =
            crate::speculate::speculate(&memory::guard(&graph, subject, &words), &remedies.speculative);
        let (plan, hazards) = (Plan::new(&graph, subject, &words), Hazards::new(&graph, &subject.objects));
        Lowered {
            graph: crate::recall::recall(&crate::narrow::narrow(&graph)),
            words,
            plan,
            hazards,
            remedies,
            small,
        }
    }
}

pub fn synthesise(subject: &mut Subject) -> (Lowered, Schedule) {
    let mut remedies = Remedies::default();
    loop {
        let lowered = Lowered::new(subject, remedies.clone());
        let flow = Flow::new(subject, &lowered);
        let schedule = Schedule::new(&flow);
        remedies.registers.extend(slow_memories(&flow, &schedule).intersection(&lowered.small));
        if remedies == lowered.remedies {
            add_remedies(&flow, &schedule, &mut remedies);
        }
        match smaller_shape(&flow, &schedule) {
            Some(shape) => subject.shape = shape,
            None if remedies == lowered.remedies => return (lowered, schedule),
            None => {}
        }
    }
}

/// The objects that a loop waits for, or whose port it uses twice.
fn slow_memories(flow: &Flow, schedule: &Schedule) -> BTreeSet<ObjectId> {
    let graph = flow.graph;
    let awaited =
        schedule.bodies.iter().flat_map(|body| &body.locks).filter_map(|lock| match graph[lock.cause].kind {
            Kind::Access(index) => Some(graph.accesses[index].object),
            _ => None,
        });
    let mut used = BTreeSet::new();
    let crowded = graph.accesses.iter().zip(&flow.plan.servers).filter_map(|(access, &server)| {
        let scope = graph[access.node].scope;
        // Values would bring back the dependence that `ivdep` denies.
        let counts = server == Server::Port && scope != TOP && !access.promises.concern(scope);
        (counts && !used.insert((access.object, access.bank, scope))).then_some(access.object)
    });
    awaited.chain(crowded).collect()
}

fn add_remedies(flow: &Flow, schedule: &Schedule, remedies: &mut Remedies) {
    let is_innermost =
        |scope: ScopeId| schedule.bodies[scope].stages.iter().all(|stage| stage.then.is_none());
    for (scope, body) in schedule.bodies.iter().enumerate().filter(|it| is_innermost(it.0)) {
        for lock in body.locks.iter().filter(|lock| lock.when.always) {
            match flow.graph[lock.cause].kind {
                Kind::Again => _ = remedies.speculative.insert(scope),
                Kind::Access(index)
                    if flow.plan.servers[index] == Server::Storer
                        && lock.tokens == 1
                        && !flow.shares_memory() =>
                {
                    remedies.resident.insert(flow.graph.accesses[index].object);
                }
                _ => {}
            }
        }
    }
}

/// Fewer work-items in flight, if their memories take too much of the board's RAM.
fn smaller_shape(flow: &Flow, schedule: &Schedule) -> Option<Shape> {
    let (graph, subject, shape) = (flow.graph, flow.subject, flow.subject.shape);
    if shape.hands_out_tickets() {
        let lacks_copy = |(access, server): (&crate::graph::Access, &Server)| {
            *server == Server::Port
                && !access.writes()
                && subject.objects[access.object].storage == Storage::Private
        };
        let crowded = graph.accesses.iter().zip(&flow.plan.servers).any(lacks_copy)
            || flow.plan.object_blocks > subject.board.room.bram / 2;
        return (crowded && shape.tickets > FEWEST_TICKETS)
            .then_some(Shape { tickets: shape.tickets / 2, ..shape });
    }
    let stages = schedule.bodies.iter().flat_map(|body| &body.stages);
    let barriers = stages.filter(|stage| stage.then.is_some_and(|id| graph[id].kind == Kind::Barrier));
    let waiting: u32 =
        barriers.map(|it| blocks(it.resumed.iter().map(|&id| graph.width(id)).sum(), shape.capacity)).sum();
    let private = if shape.tickets > 0 { flow.plan.object_blocks } else { 0 };
    // Below two usual groups the pipelines drain at each barrier, which is worth much RAM to avoid.
    let share = subject.board.room.bram / if shape.capacity > 512 { 4 } else { 1 };
    shape.halved(subject.kernel).filter(|_| waiting + private > share)
}
