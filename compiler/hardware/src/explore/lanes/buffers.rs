//! How the lanes' accesses to buffers are served, and what they ask of the bus.

use std::collections::BTreeSet;

use gatecl_boards::Memory;
use gatecl_netlist::Area;

use super::WidthLimit;
use super::plan::{CROSSBAR_WAIT, LANE, Parts, Plan, Planner};
use super::traffic::{self, Scatter};
use crate::analysis::Across;
use crate::explore::memories::blocks_of_cache;
use crate::graph::{Access, Graph, ObjectId, Service};

const CACHE_BANKS: u32 = 4;
const MOST_GATHERS: u32 = 12;
/// Gathers get banks where they would keep one port this much busier than it can be.
const NEAR_ONE_PORT: f64 = 1.2;
/// The share of the loads from such a cache that are taken to miss.
const RARE_MISS: f64 = 0.05;
/// The turns of a row of lanes that mostly reads one beat.
const RUNS_IN_A_ROW: f64 = 1.3;
/// The LUTs of a load-store unit, and how many more it takes for a window.
const UNIT: u32 = 550;
const WINDOW: u32 = 700;

/// Whether all of a buffer's accesses are loads of one size, which each lie in one beat.
pub fn may_share_banks(graph: &Graph, bus: &Memory, object: ObjectId) -> bool {
    let accesses = || graph.accesses.values().filter(|it| it.object == object);
    let word = accesses().map(|it| it.bytes).max().unwrap_or(0);
    let is_plain = |it: &Access| !it.writes() && !it.volatile && it.bytes == word && it.align >= word;
    word.is_power_of_two() && u64::from(word) <= bus.beat_bytes() && accesses().all(is_plain)
}

impl Planner<'_> {
    /// A buffer gets one cache with banks if it is only read, and gathered from too often for one port.
    pub(super) fn share_banks(&self, plan: &mut Plan, object: ObjectId, parts: &[Parts]) -> bool {
        let copies = plan.choices.copies;
        let is_gather = |it: &&Parts| {
            let slides = traffic::short_stride(self.lanes, self.bus, it.access).is_some();
            self.is_indirect(it.access) && !slides && !traffic::is_small_table(self.lanes, it.access)
        };
        let gathers = f64::from(copies) * parts.iter().filter(is_gather).map(Parts::turns).sum::<f64>();
        let inputs = copies * parts.iter().map(|it| it.count).sum::<u32>();
        let suits = gathers > plan.cycles * NEAR_ONE_PORT
            && (2..=MOST_GATHERS).contains(&inputs)
            && !plan.choices.memory(object).resident
            && may_share_banks(self.lanes.graph, self.bus, object);
        if suits {
            plan.choices.memory_mut(object).cache_banks = Some(CACHE_BANKS);
            parts.iter().for_each(|it| plan.serve(it, Service::Parallel));
            let ports = WidthLimit::Ports { memory: self.lanes.graph[object].name.clone() };
            plan.takes(CROSSBAR_WAIT * gathers / f64::from(CACHE_BANKS), ports);
            plan.takes(RARE_MISS * gathers, WidthLimit::Bus);
            plan.area = plan.area + Area::of_luts((UNIT * CACHE_BANKS + 3 * LANE * inputs) / copies);
        }
        suits
    }

    pub(super) fn cross_bus(&self, plan: &mut Plan, parts: &mut [Parts]) {
        let bytes = self.count_windows(&plan.choices, parts);
        let mut cycles = [0.; 2];
        // Stores on two sides of a branch, to one place, fill the same beats.
        let mut written = BTreeSet::new();
        for part in parts
            .iter()
            .filter(|it| !it.access.writes() || written.insert((it.access.object, it.access.offset())))
        {
            cycles[usize::from(part.access.writes())] += part.runs
                * match (bytes.get(&part.id), part.across) {
                    (Some(&bytes), _) => traffic::of_row(self.lanes, self.bus, part.access, bytes),
                    (None, Across::Same) => 0.,
                    _ if self.windows.has_atomics(part.access.object) => 0.,
                    _ => f64::from(part.count) * traffic::of_lane(self.lanes, self.bus, part.access),
                };
        }
        plan.takes(cycles[0].max(cycles[1]) * f64::from(plan.choices.copies), WidthLimit::Bus);
    }

    fn fills_beats(&self, plan: &Plan, part: &Parts) -> bool {
        let bytes = part.access.bytes * plan.choices.columns;
        traffic::of_row(self.lanes, self.bus, part.access, bytes) >= f64::from(part.count)
    }

    pub(super) fn serve_buffers(&self, plan: &mut Plan, parts: &[Parts], allowed: f64) {
        let (graph, mut atomics) = (self.lanes.graph, 0.);
        for part in parts.iter().filter(|it| it.count > 0) {
            let (access, is_scattered) = (part.access, part.across == Across::Scattered);
            let ports = WidthLimit::Ports { memory: graph[access.object].name.clone() };
            let unit =
                Area::of_luts(UNIT + if matches!(part.across, Across::Steady(_)) { WINDOW } else { 0 });
            let scatter = is_scattered.then(|| traffic::scatter(self.lanes, access));
            let slides = traffic::short_stride(self.lanes, self.bus, access).is_some();
            let service = match scatter {
                _ if self.windows.has_atomics(access.object) => {
                    atomics += part.turns() * f64::from(plan.choices.copies);
                    plan.takes(atomics, ports.clone());
                    Service::Turns
                }
                _ if part.count == 1 => Service::Parallel,
                _ if part.turns() <= allowed => Service::Turns,
                // The bus takes a beat at a time anyway, and in turn they make bursts.
                None if part.rows == 1
                    && matches!(part.across, Across::Steady(_))
                    && self.fills_beats(plan, part) =>
                {
                    Service::Turns
                }
                None => Service::Parallel,
                _ if access.writes() || access.volatile => Service::Turns,
                Some(Scatter::Near) if access.bytes <= access.align => Service::Runs,
                _ if slides || traffic::is_small_table(self.lanes, access) => Service::Parallel,
                _ => Service::Turns,
            };
            let units = if service == Service::Parallel { part.count } else { 1 };
            plan.area = plan.area + Area::of_luts(LANE * part.count) + unit * units;
            plan.units += units;
            match service {
                Service::Turns => plan.takes(part.turns(), ports),
                Service::Runs => {
                    let beats = (access.bytes * plan.choices.columns).div_ceil(self.bus.beat_bytes() as u32);
                    plan.takes(part.runs * f64::from(part.rows * beats) * RUNS_IN_A_ROW, ports);
                    plan.area = plan.area + Area::of_luts(self.bus.data_bits / 3 * part.count);
                }
                // Each lane's cache must keep a line for each token in the ring.
                Service::Parallel if is_scattered && slides => {
                    plan.area.bram36 += u64::from(blocks_of_cache(self.bus) * part.count);
                }
                Service::Parallel => {}
            }
            plan.serve(part, service);
        }
    }
}
