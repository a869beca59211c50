//! For one shape of lanes: how each access is best served, how long a token then takes, and about what that costs.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use gatecl_boards::Memory;
use gatecl_netlist::Area;

use super::WidthLimit;
use super::memories::blocks_of_cache;
use super::traffic::{self, Scatter};
use crate::analysis::{Across, Lanes, Windows};
use crate::graph::{Access, AccessId, Choices, Graph, ObjectId, ScopeId, Service, Storage};
use crate::widening::{is_wide, widest_window};

/// A loop whose count is not a constant is taken to have this many iterations: in an NDRange kernel, and alone.
const GUESSED_ITERATIONS: [f64; 2] = [64., 1024.];
/// How much longer a loop that diverges takes for each doubling of its lanes.
const DIVERGENCE: f64 = 0.07;
/// The same where it walks through lists, whose lengths have little to do with their neighbours'.
const UNEVEN_LISTS: f64 = 0.3;
const CACHE_BANKS: u32 = 4;
const MOST_GATHERS: u32 = 12;
const NEAR_ONE_PORT: f64 = 1.2;
/// The share of the loads from such a cache that are taken to miss.
const RARE_MISS: f64 = 0.05;
/// Lanes take turns while that keeps a unit no busier than this share of the time.
const SPARE_TIME: f64 = 0.9;
/// The turns of a row of lanes that mostly reads one beat, and the cycles that an input of a crossbar needs.
const RUNS_IN_A_ROW: f64 = 1.3;
const CROSSBAR_WAIT: f64 = 1.3;
/// More inputs than this cannot be granted in one cycle.
const MOST_INPUTS: u32 = 40;
const MOST_BANKS: u32 = 64;
/// LUTs: of a load-store unit, more if it is for a window, and of one lane's address or input.
const UNIT: u32 = 550;
const WINDOW: u32 = 700;
const LANE: u32 = 130;

pub struct Plan {
    pub choices: Choices,
    /// For a token.
    pub cycles: f64,
    pub limit: WidthLimit,
    /// Of the units. It errs on the low side.
    pub area: Area,
    /// Those on the bus, and the ports of `private` arrays.
    pub units: u32,
}

/// An access, as the accesses that `widen` makes of it.
struct Parts<'g> {
    id: AccessId,
    access: &'g Access,
    across: Across,
    /// How often its scope runs for a token.
    runs: f64,
    rows: u32,
    count: u32,
}

impl Parts<'_> {
    fn turns(&self) -> f64 {
        self.runs * f64::from(self.count)
    }
}

/// Whether all of a buffer's accesses are loads of one size, which each lie in one beat.
pub fn may_share_banks(graph: &Graph, bus: &Memory, object: ObjectId) -> bool {
    let accesses = || graph.accesses.values().filter(|it| it.object == object);
    let word = accesses().map(|it| it.bytes).max().unwrap_or(0);
    let is_plain = |it: &Access| !it.writes() && !it.volatile && it.bytes == word && it.align >= word;
    word.is_power_of_two() && u64::from(word) <= bus.beat_bytes() && accesses().all(is_plain)
}

pub struct Planner<'a> {
    pub lanes: &'a Lanes<'a>,
    pub windows: &'a Windows<'a>,
    pub bus: &'a Memory,
}

impl Planner<'_> {
    /// Whether the loop diverges, and goes step by step from where the data says.
    pub fn walks_lists(&self, scope: ScopeId) -> bool {
        let graph = self.lanes.graph;
        let walks = |it: &Access| {
            graph.scope_of(it) == scope
                && self.is_indirect(it)
                && traffic::short_stride(self.lanes, self.bus, it).is_some()
        };
        self.lanes.diverges(scope) && graph.accesses.values().any(walks)
    }

    fn is_indirect(&self, access: &Access) -> bool {
        self.windows.across(access) == Across::Scattered
            && traffic::scatter(self.lanes, access) == Scatter::Indirect
    }

    /// A buffer gets one cache with banks if it is only read, and gathered from too often for one port.
    fn share_banks(&self, plan: &mut Plan, object: ObjectId, parts: &[Parts]) -> bool {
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

    /// For a token with these choices.
    fn runs(&self, choices: &Choices) -> SecondaryMap<ScopeId, f64> {
        let (graph, mut runs) = (self.lanes.graph, SecondaryMap::with_default(1.));
        for (id, scope) in graph.scopes.iter().skip(1) {
            let count = scope.trip_count.as_ref().and_then(|it| it.parse::<f64>().ok());
            let mut count = count.unwrap_or(GUESSED_ITERATIONS[usize::from(graph.header.task)]);
            if choices.widened.contains(&id) {
                count = (count / f64::from(choices.columns)).ceil();
            } else if self.lanes.diverges(id) {
                count *= 1.
                    + if self.walks_lists(id) { UNEVEN_LISTS } else { DIVERGENCE }
                        * f64::from(choices.lanes()).log2();
            }
            runs[id] = runs[scope.parent.expect("it is a loop")] * count.max(1.);
        }
        runs
    }

    /// `choices` has the shape.
    pub fn plan(&self, choices: Choices) -> Plan {
        let (graph, runs) = (self.lanes.graph, self.runs(&choices));
        // A single work-item's loops run one after the other.
        let each = graph.scopes.keys().map(|it| runs[it]);
        let cycles = if graph.header.task { each.sum() } else { each.fold(1., f64::max) };
        let mut plan = Plan { choices, cycles, limit: WidthLimit::Shape, area: Area::default(), units: 0 };
        let mut objects = BTreeMap::<ObjectId, Vec<Parts>>::new();
        for (id, access) in &graph.accesses {
            let scope = graph.scope_of(access);
            let has_lanes = !graph.header.task || plan.choices.widened.contains(&scope);
            let across = self.windows.across(access);
            let rows = self.windows.rows(access, plan.choices.rows).count() as u32;
            let count = rows * if across == Across::Same || !has_lanes { 1 } else { plan.choices.columns };
            objects.entry(access.object).or_default().push(Parts {
                id,
                access,
                across,
                runs: runs[scope],
                rows,
                count,
            });
        }
        let (mut buffers, arrays): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|it| graph[it.0].is_buffer());
        buffers.retain(|(object, parts)| !self.share_banks(&mut plan, *object, parts));
        let mut buffers: Vec<Parts> = buffers.into_iter().flat_map(|it| it.1).collect();
        self.cross_bus(&mut plan, &mut buffers);
        let allowed = plan.cycles * SPARE_TIME;
        self.serve_buffers(&mut plan, &buffers, allowed);
        arrays.into_iter().for_each(|(object, parts)| self.serve_array(&mut plan, object, parts, allowed));
        plan
    }

    /// Counts the parts of those that become windows anew. Gives the bytes of each such access's windows.
    fn count_windows(&self, choices: &Choices, parts: &mut [Parts]) -> BTreeMap<AccessId, u32> {
        let graph = self.lanes.graph;
        let among: BTreeSet<_> = parts.iter().map(|it| it.access.node).collect();
        let (mut counts, mut bytes) = (BTreeMap::new(), BTreeMap::new());
        for window in
            self.windows.find(choices.rows, |it| is_wide(graph, choices, it) && among.contains(&it.node))
        {
            let first = window.members[0].access;
            let widest = widest_window(graph, choices, self.bus, graph[first].object);
            window.members.iter().for_each(|it| _ = counts.entry(it.access).or_insert(0));
            *counts.entry(first).or_default() += window.parts(choices.columns, widest).count() as u32;
            *bytes.entry(first).or_default() += window.step.unsigned_abs() * choices.columns;
        }
        for part in parts {
            part.count = counts.get(&part.id).copied().unwrap_or(part.count);
        }
        bytes
    }

    fn cross_bus(&self, plan: &mut Plan, parts: &mut [Parts]) {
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

    fn serve_buffers(&self, plan: &mut Plan, parts: &[Parts], allowed: f64) {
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

    /// An array gets wide words where its rows of lanes are side by side, a copy for each load where
    /// only those are scattered, and else a crossbar.
    fn serve_array(&self, plan: &mut Plan, id: ObjectId, mut parts: Vec<Parts>, allowed: f64) {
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
        let is_plain = object.partition.is_none() && !matches!(object.storage, Storage::Rom { .. });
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

impl Plan {
    fn takes(&mut self, cycles: f64, limit: WidthLimit) {
        // What only keeps pace with the pipeline is the limit all the same, as more lanes would wait for it.
        if cycles > self.cycles || cycles == self.cycles && self.limit == WidthLimit::Shape {
            (self.cycles, self.limit) = (cycles, limit);
        }
    }

    fn serve(&mut self, parts: &Parts, service: Service) {
        self.choices.services.extend((service != Service::default()).then_some((parts.id, service)));
    }
}
