//! Guesses what the lanes of an access ask of the bus and of its unit, from how their addresses come about.

use cranelift_entity::EntitySet;
use gatecl_boards::Memory;
use gatecl_netlist::Op;

use crate::analysis::Lanes;
use crate::graph::{Access, Kind, Storage, Stride, TOP};

/// A load that reaches no more bytes than this stays in its cache.
const SMALL_TABLE: i128 = 16 << 10;
/// The share of gathers that are taken to miss, and of loads that other tokens may have brought in.
const MISSING: f64 = 0.5;
/// Of those that a loop moves through slowly.
const SLIDING: f64 = 0.1;

/// How the addresses of a row lie, where no step is known or it is too long for a window.
#[derive(Clone, Copy, PartialEq)]
pub enum Scatter {
    /// Mostly side by side, as behind a clamp or a remainder.
    Near,
    /// Each lane has a row of the data to itself.
    Far,
    /// Where the data says.
    Indirect,
}

pub fn scatter(lanes: &Lanes, access: &Access) -> Scatter {
    let graph = lanes.graph;
    let (mut pending, mut seen, mut found) = (vec![access.offset()], EntitySet::new(), Scatter::Near);
    while let Some(id) = pending.pop() {
        if !lanes.spread(id).columns || !seen.insert(id) {
            continue;
        }
        match (&graph[id].kind, lanes.step(id)) {
            (Kind::Access(_), _) => return Scatter::Indirect,
            (_, Some(step)) if step.by.unsigned_abs() > 4 * u64::from(access.bytes) => found = Scatter::Far,
            (_, Some(_)) => {}
            (Kind::Op { op: Op::Mul { .. }, operands }, _)
                if operands.iter().any(|&it| lanes.spread(it).columns && lanes.step(it).is_some()) =>
            {
                found = Scatter::Far
            }
            _ => pending.extend(graph.operands(id).into_iter().chain(lanes.nexts.get(&id).map(|it| it.1))),
        }
    }
    found
}

pub fn is_small_table(lanes: &Lanes, access: &Access) -> bool {
    let is_constant = matches!(lanes.graph[access.object].storage, Storage::Buffer { constant: true, .. });
    let reach = lanes.ranges.unsigned(access.offset());
    !access.writes() && (is_constant || reach.is_some_and(|(least, most)| most - least <= SMALL_TABLE))
}

/// The bytes by which it moves in each iteration of its loop, if that is less than a beat.
pub fn short_stride(lanes: &Lanes, bus: &Memory, access: &Access) -> Option<u32> {
    match lanes.graph.stride(access, lanes.graph.scope_of(access)) {
        Stride::Constant(bytes) => Some(bytes.unsigned_abs()).filter(|&it| u64::from(it) < bus.beat_bytes()),
        _ => None,
    }
}

/// The cycles that the bus takes for a beat that comes alone, as only so many bursts may be in flight.
fn lone_beat(bus: &Memory) -> f64 {
    (f64::from(bus.latency + 2) / f64::from(bus.bursts_in_flight)).max(1.)
}

/// The bus's cycles for a row of lanes that covers so many bytes without a gap.
pub fn of_row(lanes: &Lanes, bus: &Memory, access: &Access, bytes: u32) -> f64 {
    let (graph, scope) = (lanes.graph, lanes.graph.scope_of(access));
    let header = &graph.header;
    let is_stream = header.task || scope == TOP && (header.row_by_row || header.one_dimensional);
    let is_shared_by_rows = !header.one_dimensional && !lanes.seen_from(scope, access.offset()).0.rows;
    let fresh = match access.writes() || header.task {
        _ if is_small_table(lanes, access) => 0.,
        false if short_stride(lanes, bus, access).is_some() => SLIDING,
        false if scope != TOP && is_shared_by_rows => MISSING,
        _ => 1.,
    };
    fresh * f64::from(bytes) / bus.beat_bytes() as f64 * if is_stream { 1. } else { lone_beat(bus) }
}

/// The bus's cycles for one lane.
pub fn of_lane(lanes: &Lanes, bus: &Memory, access: &Access) -> f64 {
    let beat = bus.beat_bytes() as u32;
    let step = lanes.step(access.offset()).map(|it| it.by.unsigned_abs().min(beat.into()) as u32);
    // A storer gathers what follows each other, and a ring puts other work-items in between.
    let slow = short_stride(lanes, bus, access).filter(|_| !access.writes());
    let bytes = match scatter(lanes, access) {
        Scatter::Near => return of_row(lanes, bus, access, access.bytes),
        _ if is_small_table(lanes, access) => 0.,
        Scatter::Far => f64::from(slow.or(step).unwrap_or(beat).max(access.bytes)),
        Scatter::Indirect => slow.map_or(MISSING * f64::from(beat), f64::from),
    };
    bytes / f64::from(beat) * lone_beat(bus)
}
