//! The modulo scheduler: gives each node of a stage its cycle.
//!
//! Every node has an operator of its own, so only recurrences limit how closely tokens can follow.
//! Each gets the shortest interval at which a pass's value is there when the next pass reads it.

use super::costs::{Cost, LEVEL, RAM_DELAY, budget, cost};
use super::flow::knots;
use super::{Flow, Place, Role, Stage};
use crate::graph::{Id, Kind};

/// The cycle in which a value is ready, and the logic that it has been through in that cycle.
type Arrival = (u32, u32);

fn place(flow: &Flow, id: Id, (cycle, delay): Arrival, places: &mut [Place]) {
    let board = flow.subject.board;
    let is_read = matches!(flow.graph[id].kind, Kind::Access(_));
    let place = &mut places[id.index()];
    (place.start, place.latency, place.delay) = match cost(flow.graph, id, board) {
        Cost::Delay(own) if own == 0 || delay + own <= budget(board) || delay <= LEVEL => {
            (cycle, 0, delay + own)
        }
        Cost::Delay(own) => (cycle + 1, 0, own),
        Cost::Cycles(cycles) if is_read => {
            (cycle + u32::from(delay + LEVEL > budget(board)), cycles, RAM_DELAY)
        }
        Cost::Cycles(cycles) => (cycle + u32::from(delay > LEVEL), cycles, 0),
    };
}

fn arrival(place: &Place) -> Arrival {
    (place.ready(), place.delay)
}

pub fn time_preparation(flow: &Flow, stage: &mut Stage, places: &mut [Place]) {
    for id in flow.graph.ids().filter(|&id| flow.graph[id].uniform && flow.role(id) != Role::Dead) {
        let operands = flow.graph[id].args.iter().map(|arg| arrival(&places[arg.index()])).max();
        place(flow, id, operands.unwrap_or_default(), places);
        stage.latency = stage.latency.max(places[id.index()].ready());
    }
}

pub fn time(flow: &Flow, stage: &mut Stage, places: &mut [Place]) {
    let nodes = &stage.nodes;
    let index = |id: Id| nodes.binary_search(&id).ok();
    let operands_arrive = |id: Id, places: &[Place]| {
        let each = |&need: &Id| index(need).map_or((0, LEVEL), |_| arrival(&places[need.index()]));
        flow.needs(id).iter().map(each).max().unwrap_or_default()
    };
    let next_here = |phi: Id| flow.nexts.get(&phi).copied().filter(|&next| index(next).is_some());
    let forward = nodes
        .iter()
        .zip(0..)
        .flat_map(|(&id, to)| flow.needs(id).iter().filter_map(move |&need| Some((index(need)?, to))));
    let back = nodes.iter().zip(0..).filter_map(|(&phi, to)| Some((index(next_here(phi)?)?, to)));

    for knot in knots(nodes.len(), forward.chain(back)) {
        let knot: Vec<Id> = knot.into_iter().map(|at| nodes[at]).collect();
        let phis: Vec<(Id, Id)> = knot.iter().filter_map(|&phi| Some((phi, next_here(phi)?))).collect();
        // Puts off each phi until the pass before has its value, unless that chases its own tail.
        let fits = |interval: u32, places: &mut [Place]| {
            let mut floors = rustc_hash::FxHashMap::<Id, u32>::default();
            (0..phis.len() + 3).any(|_| {
                for &id in &knot {
                    let floor = (floors.get(&id).copied().unwrap_or(0), 0);
                    place(flow, id, operands_arrive(id, places).max(floor), places);
                }
                let mut settled = true;
                for &(phi, next) in &phis {
                    let (read, written) = (places[phi.index()].start, &places[next.index()]);
                    let floor = match flow.graph[next].kind {
                        Kind::Next(passes @ 2..) => (written.start + 1).saturating_sub(passes * interval),
                        _ => {
                            (written.start + u32::from(!written.is_forwarded(read))).saturating_sub(interval)
                        }
                    };
                    settled &= floor <= read;
                    floors.insert(phi, floor.max(read));
                }
                settled
            })
        };
        let mut enough = 1;
        while !fits(enough, places) {
            enough *= 2;
        }
        if enough > 1 {
            let candidates: Vec<u32> = (enough / 2 + 1..enough).collect();
            let interval = enough / 2 + 1 + candidates.partition_point(|&it| !fits(it, places)) as u32;
            fits(interval, places);
            let span = |&&(phi, next): &&(Id, Id)| places[next.index()].start - places[phi.index()].start;
            stage.interval = stage.interval.max(phis.iter().max_by_key(span).map(|it| (interval, it.1)));
        }
    }
    stage.latency = nodes.iter().map(|id| places[id.index()].ready()).max().unwrap_or(0);
}

impl Place {
    /// Whether a `Next` here goes straight to a phi that is read at `read`, around its register.
    /// That saves a cycle, and costs no time if it comes straight from a register itself.
    pub fn is_forwarded(&self, read: u32) -> bool {
        self.delay == 0 && self.start > read
    }
}
