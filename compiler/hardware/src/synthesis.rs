//! Takes one kernel through the passes, until its groups fit the board.

use crate::Subject;
use crate::graph::{Graph, Kind, TOP};
use crate::memory::{self, Hazards, Plan, Words, blocks};
use crate::schedule::{Flow, Schedule};

/// A kernel's graph and all that is decided about its memory.
pub struct Lowered {
    graph: Graph,
    words: Words,
    plan: Plan,
    hazards: Hazards,
    streamed: Vec<bool>,
}

impl Lowered {
    fn new(subject: &Subject) -> Lowered {
        let graph = memory::coalesce(&crate::convert::convert(subject), subject);
        let words = Words::new(&graph, subject);
        let graph = memory::guard(&graph, subject, &words);
        let streamed: Vec<bool> =
            (0..graph.scopes.len()).map(|scope| scope != TOP && subject.shape.task).collect();
        let plan = Plan::new(&graph, subject, &words, &streamed);
        let hazards = Hazards::new(&graph, &subject.objects);
        Lowered { graph: crate::narrow::narrow(&graph), words, plan, hazards, streamed }
    }

    pub fn flow<'a>(&'a self, subject: &'a Subject) -> Flow<'a> {
        Flow::new(subject, &self.graph, &self.words, &self.plan, &self.hazards, &self.streamed)
    }
}

/// Lowers the room at barriers, and with it the largest group, while that takes too much RAM.
pub fn synthesise(subject: &mut Subject) -> (Lowered, Schedule) {
    loop {
        let lowered = Lowered::new(subject);
        let schedule = Schedule::new(&lowered.flow(subject));
        let (graph, capacity) = (&lowered.graph, subject.shape.capacity);
        let stages = schedule.bodies.iter().flat_map(|body| &body.stages);
        let barriers = stages.filter(|stage| stage.then.is_some_and(|id| graph[id].kind == Kind::Barrier));
        let waiting: u32 =
            barriers.map(|it| blocks(it.resumed.iter().map(|&id| graph.width(id)).sum(), capacity)).sum();
        let private = if subject.shape.tickets > 0 { lowered.plan.object_blocks } else { 0 };
        // Below two usual groups the pipelines drain at each barrier, which is worth much RAM to avoid.
        let share = subject.board.room.bram / if capacity > 512 { 4 } else { 1 };
        match subject.shape.halved(subject.kernel).filter(|_| waiting + private > share) {
            Some(smaller) => subject.shape = smaller,
            None => return (lowered, schedule),
        }
    }
}
