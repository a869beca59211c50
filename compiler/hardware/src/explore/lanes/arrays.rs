//! How the lanes' accesses to arrays on the chip are served.

use gatecl_netlist::Area;

use super::WidthLimit;
use super::plan::{CROSSBAR_WAIT, LANE, Parts, Plan, Planner};
use crate::analysis::Across;
use crate::graph::{Graph, ObjectId, Service, Storage};

/// More inputs than this cannot be granted in one cycle.
const MOST_INPUTS: u32 = 40;
const MOST_BANKS: u32 = 64;

impl Planner<'_> {
    /// An array gets wide words where its rows of lanes are side by side, a copy for each load where
    /// only those are scattered, and else a crossbar.
    pub(super) fn serve_array(&self, plan: &mut Plan, id: ObjectId, mut parts: Vec<Parts>, allowed: f64) {
        let graph: &Graph = self.lanes.graph;
        let object = &graph[id];
        if object.storage == Storage::Private && !graph.header.task {
            plan.area = plan.area + Area::of_luts(LANE * plan.choices.lanes() * parts.len() as u32);
            plan.units += plan.choices.lanes();
            return parts.iter().for_each(|it| plan.serve(it, Service::Parallel));
        }
        let turns = |parts: &[Parts], counts: fn(&Parts) -> bool| {
            parts.iter().filter(|it| counts(it)).map(Parts::turns).sum::<f64>()
        };
        let ports = WidthLimit::Ports { memory: object.name.clone() };
        let is_plain = object.partition.is_empty() && !matches!(object.storage, Storage::Rom { .. });
        let are_scattered = turns(&parts, |it| it.across == Across::Scattered) > allowed;
        if is_plain
            && are_scattered
            && turns(&parts, |it| it.access.writes()) > allowed
            && self.serve_by_crossbar(plan, id, &parts, allowed)
        {
            return;
        }
        let has_rows = parts.iter().any(|it| matches!(it.across, Across::Steady(_)));
        let are_writes_cheap = turns(&parts, |it| it.access.writes()) <= allowed;
        if is_plain && has_rows && !(are_scattered && are_writes_cheap) {
            plan.choices.memory_mut(id).wide_words = true;
            self.count_windows(&plan.choices, &mut parts);
        }
        let mut busy = turns(&parts, |it| it.access.writes());
        parts.sort_by(|a, b| a.turns().total_cmp(&b.turns()));
        for part in &parts {
            let reads = !part.access.writes() && part.count > 1 && busy + part.turns() <= allowed / 2.;
            let takes_turns = reads || part.access.writes() && part.count > 1;
            busy += if reads { part.turns() } else { 0. };
            plan.serve(part, if takes_turns { Service::Turns } else { Service::Parallel });
            // Each copy is as wide as a row of lanes.
            let is_copied = !takes_turns && plan.choices.memory(id).wide_words;
            let copy = if is_copied { 8 * part.access.bytes * plan.choices.columns } else { 0 };
            plan.area = plan.area + Area::of_luts((LANE + copy) * part.count);
        }
        plan.takes(busy, ports);
    }

    /// Gives whether its accesses allow that: each must be to one word.
    fn serve_by_crossbar(&self, plan: &mut Plan, id: ObjectId, parts: &[Parts], allowed: f64) -> bool {
        let (object, word) = (&self.lanes.graph[id], parts[0].access.bytes);
        let is_word = |it: &Parts| it.access.bytes == word && it.access.align >= word;
        let is_parallel = |it: &&Parts| it.turns() > allowed;
        let inputs: u32 = parts.iter().map(|it| if is_parallel(&it) { it.count } else { 1 }).sum();
        let banks = (2 * plan.choices.lanes()).next_power_of_two().min(MOST_BANKS);
        let banks = banks.min(1 << (object.size / word).max(1).ilog2());
        if ![1, 2, 4, 8].contains(&word) || !parts.iter().all(is_word) || inputs > MOST_INPUTS || banks < 2 {
            return false;
        }
        plan.choices.memory_mut(id).crossbar = Some(banks);
        parts
            .iter()
            .for_each(|it| plan.serve(it, if is_parallel(&it) { Service::Parallel } else { Service::Turns }));
        let longest = parts.iter().filter(is_parallel).map(|it| it.runs).fold(0., f64::max);
        let in_each_bank = parts.iter().map(Parts::turns).sum::<f64>() / f64::from(banks);
        plan.takes(
            CROSSBAR_WAIT * longest.max(in_each_bank),
            WidthLimit::Ports { memory: object.name.clone() },
        );
        plan.area = plan.area + Area::of_luts(LANE * (inputs + banks) + 4 * inputs * banks);
        true
    }
}
