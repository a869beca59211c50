//! Resources, as the sum of the parts that `emit` will build. Fixed figures are fitted to the netlist's own count.

use cranelift_entity::SecondaryMap;
use gatecl_boards::Memory;
use gatecl_ir::Channel;
use gatecl_netlist::{Area, Op};

use crate::graph::{Access, Cache, Graph, Kind, NodeId, Unit};
use crate::lower::Lowered;
use crate::passes::bind;
use crate::schedule::{Role, Schedule, Stage};

/// In LUTs: the control port and the bus; a kernel's controller; a lane's dispatcher; a stage's handshakes.
const DESIGN: u32 = 250;
const CONTROLLER: u32 = 200;
const DISPATCHER: u32 = 100;
const STAGE: u32 = 8;
/// The bits of a cache's tag, beside the line's address.
const TAG_BITS: u32 = 48;

fn times(area: Area, count: u32) -> Area {
    std::iter::repeat_n(area, count as usize).sum()
}

/// A multiplexer of this many words.
fn choice(bits: u32, words: u32) -> Area {
    Area::of_luts(u64::from(bits) * u64::from(words.saturating_sub(1)).div_ceil(3))
}

/// What the design has beside its kernels.
pub fn of_design(channels: &[Channel]) -> Area {
    Area::of_luts(DESIGN) + channels.iter().map(|it| Area::of_fifo(it.item_bytes * 8, it.depth)).sum()
}

pub fn of_kernel(Lowered { graph, schedule }: &Lowered, bus: &Memory) -> Area {
    let stages = || schedule.bodies.values().flat_map(|body| &body.stages);
    let mut lane = Area::of_luts(DISPATCHER) + on_chip(graph);
    for stage in stages() {
        lane = lane + datapath(graph, schedule, stage) + queues(graph, stage);
        let requests = stage.requests.iter().filter_map(|&id| graph.access(id));
        lane = lane + requests.map(|access| unit(graph, bus, access, stage.depth)).sum();
    }
    // A ring chooses between a new work-item and one that comes round.
    let rings = schedule.bodies.iter().filter(|it| graph.is_interleaved(it.0));
    lane = lane + Area::of_luts(rings.map(|(_, body)| bits(graph, &body.inputs)).sum::<u32>());
    let mut shared = Area::of_luts(CONTROLLER) + datapath(graph, schedule, &schedule.preparation);
    if graph.accesses.values().any(|it| it.unit == Unit::Atomics) {
        let lines = graph.choices.atomic_cache_lines;
        shared = shared
            + Area::of_ram(bus.data_bits, lines)
            + Area::of_ram(2 * TAG_BITS, lines)
            + choice(bus.data_bits, 7);
    }
    shared + times(lane, graph.choices.lanes)
}

fn bits<'a>(graph: &Graph, nodes: impl IntoIterator<Item = &'a NodeId>) -> u32 {
    nodes.into_iter().map(|&id| graph.width(id)).sum()
}

/// Operators, and the delays between them.
fn datapath(graph: &Graph, schedule: &Schedule, stage: &Stage) -> Area {
    let mut area = Area::default();
    let mut last_uses = rustc_hash::FxHashMap::<NodeId, u32>::default();
    let mut note_use =
        |id: NodeId, time: u32| _ = last_uses.entry(id).and_modify(|it| *it = time.max(*it)).or_insert(time);
    for &id in &stage.nodes {
        schedule.flow.needs(id).iter().for_each(|&it| note_use(it, schedule.timings[id].start));
        area = area
            + match &graph[id].kind {
                Kind::Op { op, operands } => {
                    let operands: Vec<_> = operands.iter().map(|&it| shape(graph, it)).collect();
                    Area::of_operator(op, graph.width(id), &operands)
                }
                Kind::Phi { .. } => choice(graph.width(id), 2),
                _ => Area::default(),
            };
    }
    let is_computed = |id: &NodeId| stage.nodes.binary_search(id).is_ok();
    let at_end = stage.requests.iter().flat_map(|&id| schedule.flow.needs(id));
    at_end
        .chain(stage.outputs.iter().filter(|it| is_computed(it)))
        .for_each(|&id| note_use(id, stage.latency));
    let delay = |(id, last_use): (NodeId, u32)| {
        let ready = if is_computed(&id) { schedule.timings[id].ready() } else { 0 };
        let is_steady = schedule.flow.role(id) == Role::Uniform;
        Area::of_delay(graph.width(id), if is_steady { 0 } else { last_use.saturating_sub(ready) })
    };
    area + last_uses.into_iter().map(delay).sum()
}

/// An operand's width, and its operator if that is a constant.
fn shape(graph: &Graph, id: NodeId) -> (u32, Option<&Op>) {
    match graph.as_op(id) {
        Some((op @ Op::Const(_), _)) => (graph.width(id), Some(op)),
        Some((Op::ZExt, &[narrower])) => (graph.width(narrower), None),
        _ => (graph.width(id), None),
    }
}

/// Those of the stage's tokens, and the memory of a barrier after it.
fn queues(graph: &Graph, stage: &Stage) -> Area {
    let carried = bits(graph, stage.outputs.iter().filter(|id| stage.requests.binary_search(id).is_err()));
    let tokens = Area::of_luts(STAGE) + Area::of_fifo(carried + stage.requests.len() as u32, stage.depth);
    match stage.ends_in_barrier(graph) {
        true => {
            let counters = Area::of_luts(20 * graph.choices.slots + 60);
            tokens + counters + Area::of_ram(bits(graph, &stage.resumed), graph.choices.barrier_capacity)
        }
        false => tokens,
    }
}

fn unit(graph: &Graph, bus: &Memory, access: &Access, depth: u32) -> Area {
    let asked: u32 = access.request.parts().map(|it| graph.width(it.1)).sum();
    let requests = Area::of_fifo(asked, depth);
    let beat = bus.data_bits;
    match access.unit {
        Unit::Loader(Cache { lines, beats_in_line, tagged }) => {
            let tags = if tagged {
                Area::of_ram(TAG_BITS + bus.address_bits, lines) + Area::of_luts(160u32)
            } else {
                Area::default()
            };
            let places = beat / 8 / access.align.min(beat / 8);
            let aligner = choice(access.bytes * 8, places).luts.min(u64::from(beat) * 2);
            let control =
                Area::of_fifo(bus.address_bits, 16) + Area::of_fifo(16, depth) + Area::of_luts(80 + aligner);
            requests + Area::of_ram(beat, lines * beats_in_line) + tags + control
        }
        Unit::Storer => {
            let places = (2 * bus.burst_beats).max(16);
            let gathered = Area::of_fifo(beat + beat / 32, places) + Area::of_fifo(bus.address_bits, places);
            requests + gathered + Area::of_luts(170 + beat / 6)
        }
        _ => requests + Area::of_fifo(graph.width(access.node), depth) + Area::of_luts(asked / 2 + 10),
    }
}

fn on_chip(graph: &Graph) -> Area {
    let mut copies = SecondaryMap::<_, u32>::new();
    let mut area = Area::default();
    for ((object, _), users) in bind::banks(graph) {
        let word = graph[object].word_bytes.unwrap_or(0) * 8;
        match graph.choices.memory(object).windowed {
            true => {
                let windows = users.iter().filter_map(|&it| graph[it].pattern.reach.as_ref());
                area = area + windows.map(|words| Area::of_ram(word, words.len() as u32)).sum();
            }
            false => copies[object] += bind::copies(graph, &users),
        }
    }
    let whole = copies.iter().map(|(object, &copies)| {
        times(Area::of_ram(graph[object].word_bytes.unwrap_or(0) * 8, graph.bank_depth(object)), copies)
    });
    area + whole.sum()
}
