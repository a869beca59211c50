//! The scheduler. Each operation starts as early as it can, one strongly connected component after another.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::{Bound, OperationId, Problem, ResourceId, Solution, Timing};
use crate::components::components;

impl Problem {
    pub fn solve(&self) -> Solution {
        let edges = self.operations.iter().flat_map(|(id, operation)| {
            let sources = operation.operands.iter().copied().chain(operation.carried.map(|it| it.0));
            let sources = sources.chain(operation.follows.iter().map(|it| it.operation));
            sources.map(move |source| (source.index(), id.index()))
        });
        let components: Vec<Vec<OperationId>> = components(self.operations.len(), edges)
            .into_iter()
            .map(|component| component.into_iter().map(OperationId::new).collect())
            .collect();
        let timings = self.operations.values().map(|_| Timing::default()).collect();
        let mut solver = Solver { problem: self, timings, reserved: None };

        let recurrences = components.iter().filter_map(|it| solver.place_at_shortest_interval(it)).max();
        let scarcest = self.scarcest_resource().filter(|_| self.clock.phases == 0);
        let (shortest, bound) = recurrences.max(scarcest).unzip();
        let (step, mut interval) = (self.clock.phases.max(1), shortest.unwrap_or(1));
        if scarcest.is_some() || self.clock.phases > 0 {
            let fits = |&interval: &u32| {
                solver.reserved = Some(self.taken());
                components.iter().all(|component| solver.place(component, interval))
            };
            let mut candidates = (interval.next_multiple_of(step)..).step_by(step as usize);
            interval = candidates.find(fits).expect("iterations that do not overlap fit");
        }
        Solution { interval, bound, timings: solver.timings }
    }

    /// The reservation table as other problems have left it.
    pub(super) fn taken(&self) -> FxHashMap<(ResourceId, u32), u32> {
        let mut table = FxHashMap::default();
        for (id, resource) in &self.resources {
            resource.taken.iter().for_each(|&phase| *table.entry((id, phase)).or_default() += 1);
        }
        table
    }

    /// The row of the reservation table for an operation that starts at this time.
    pub(super) fn phase(&self, start: u32, interval: u32) -> u32 {
        start % if self.clock.phases > 0 { self.clock.phases } else { interval }
    }

    /// The longest interval that a resource needs for its operations to take turns, if any does.
    fn scarcest_resource(&self) -> Option<(u32, Bound)> {
        let mut uses = SecondaryMap::<ResourceId, u32>::new();
        self.operations.values().filter_map(|it| it.uses).for_each(|resource| uses[resource] += 1);
        let needs = self.resources.iter().map(|(id, it)| (uses[id].div_ceil(it.limit), Bound::Resource(id)));
        needs.max().filter(|it| it.0 > 1)
    }
}

struct Solver<'p> {
    problem: &'p Problem,
    timings: PrimaryMap<OperationId, Timing>,
    /// The modulo reservation table: the operations that start in each cycle of the interval.
    /// `None` while resources are ignored.
    reserved: Option<FxHashMap<(ResourceId, u32), u32>>,
}

impl Solver<'_> {
    /// Gives the interval if it is above 1. A component that fits at one interval fits at all longer ones.
    fn place_at_shortest_interval(&mut self, component: &[OperationId]) -> Option<(u32, Bound)> {
        let mut enough = 1;
        while !self.place(component, enough) {
            enough *= 2;
        }
        if enough == 1 {
            return None;
        }
        let candidates: Vec<u32> = (enough / 2 + 1..=enough).collect();
        let interval =
            candidates[candidates.partition_point(|&it| it < enough && !self.place(component, it))];
        self.place(component, interval);
        let span = |(reader, source, ready, distance): (OperationId, _, u32, u32)| {
            (ready.saturating_sub(self.timings[reader].start).div_ceil(distance), source, reader)
        };
        let (_, source, reader) =
            component.iter().flat_map(|&it| self.awaited(it)).map(span).max_by_key(|it| it.0)?;
        Some((interval, Bound::Recurrence(source, reader)))
    }

    /// What the operation waits for in earlier iterations: itself, the other, the time from which it may start in that
    /// one's iteration, and the iterations in between.
    fn awaited(&self, id: OperationId) -> impl Iterator<Item = (OperationId, OperationId, u32, u32)> {
        let operation = &self.problem.operations[id];
        let value = operation.carried.map(|(source, distance)| {
            let written = self.timings[source];
            (id, source, written.ready() + u32::from(!written.is_forwarded(self.timings[id].start)), distance)
        });
        let carried = operation.follows.iter().filter(|it| it.distance > 0);
        carried
            .map(move |it| (id, it.operation, self.timings[it.operation].start + it.gap, it.distance))
            .chain(value)
    }

    /// Delays each reader of a carried value until that is ready, and places the rest anew. Fails if that
    /// does not settle, as a recurrence is longer than the interval allows.
    fn place(&mut self, component: &[OperationId], interval: u32) -> bool {
        let mut floors = FxHashMap::<OperationId, u32>::default();
        let readers = component.iter().filter(|&&it| self.awaited(it).next().is_some()).count();
        for _ in 0..readers + 3 {
            for &id in component {
                self.timings[id] = self.earliest(id, floors.get(&id).copied().unwrap_or(0), interval);
            }
            let mut has_settled = true;
            for (reader, _, ready, distance) in component.iter().flat_map(|&it| self.awaited(it)) {
                let (read, floor) = (self.timings[reader].start, ready.saturating_sub(distance * interval));
                has_settled &= floor <= read;
                floors
                    .entry(reader)
                    .and_modify(|it| *it = floor.max(*it).max(read))
                    .or_insert(floor.max(read));
            }
            if has_settled {
                return true;
            }
            component.iter().for_each(|&id| self.release(id, interval));
        }
        false
    }

    /// Reserves its resource.
    fn earliest(&mut self, id: OperationId, floor: u32, interval: u32) -> Timing {
        let Problem { clock, operations, resources } = self.problem;
        let operation = &operations[id];
        let arrival = |&it: &OperationId| {
            let overlap = operations[it].ripple.min(operation.ripple);
            (self.timings[it].ready(), self.timings[it].delay.saturating_sub(overlap))
        };
        let in_iteration = operation.follows.iter().filter(|it| it.distance == 0);
        let floor = in_iteration.map(|it| self.timings[it.operation].start + it.gap).fold(floor, u32::max);
        let from_outside = (0, if operation.external { clock.arrival } else { 0 });
        let (cycle, chained) =
            operation.operands.iter().map(arrival).fold(from_outside.max((floor, 0)), Ord::max);
        // What follows a register would fit no better in a later cycle.
        let fits = operation.delay == 0 || chained + operation.delay <= clock.period || chained == 0;
        let mut start = cycle + u32::from(!fits);
        if let (Some(reserved), Some(resource)) = (&mut self.reserved, operation.uses) {
            let row = |start| (resource, self.problem.phase(start, interval));
            while reserved.get(&row(start)) >= Some(&resources[resource].limit) {
                start += 1;
            }
            *reserved.entry(row(start)).or_default() += 1;
        }
        let delay = match operation.latency {
            0 if start == cycle => chained + operation.delay,
            0 => operation.delay,
            _ => operation.output_delay,
        };
        Timing { start, latency: operation.latency, delay }
    }

    fn release(&mut self, id: OperationId, interval: u32) {
        if let (Some(reserved), Some(resource)) = (&mut self.reserved, self.problem.operations[id].uses) {
            reserved
                .entry((resource, self.problem.phase(self.timings[id].start, interval)))
                .and_modify(|count| *count -= 1);
        }
    }
}
