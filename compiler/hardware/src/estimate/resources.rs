//! Resources, as the sum of the parts that `emit` will build. Fixed figures are fitted to the netlist's own count.

use cranelift_entity::SecondaryMap;
use gatecl_boards::{BoardSpec, Memory};
use gatecl_ir::Channel;
use gatecl_netlist::{Area, Op};

use crate::functions;
use crate::graph::{Access, Cache, Graph, Kind, NodeId, ObjectId, OperatorKind, Storage, Unit};
use crate::lower::Lowered;
use crate::passes::bind;
use crate::schedule::{Operator, Role, Schedule, Stage};

const fn logic(luts: u64, flip_flops: u64) -> Area {
    Area { luts, flip_flops, dsps: 0, bram36: 0, uram: 0 }
}

/// The control port; a kernel's controller and its walk through the groups; a lane's dispatcher; a stage's handshakes.
const DESIGN: Area = logic(250, 150);
const CONTROLLER: Area = logic(400, 450);
const DISPATCHER: Area = logic(100, 100);
const STAGE: Area = logic(8, 0);
/// The bits of a cache's tag, beside the line's address.
const TAG_BITS: u32 = 40;

/// A multiplexer of this many words.
fn choice(bits: u32, words: u32) -> Area {
    Area::of_luts(u64::from(bits) * u64::from(words.saturating_sub(1)).div_ceil(3))
}

/// What the design has beside its kernels.
pub fn of_design(channels: &[Channel], bus: &Memory) -> Area {
    let queues = channels.iter().map(|it| Area::of_fifo(it.item_bytes * 8, it.depth));
    DESIGN + Area::of_flip_flops(2 * bus.data_bits) + queues.sum()
}

pub fn of_kernel(lowered: &Lowered, board: &BoardSpec) -> Area {
    let Lowered { graph, schedule } = lowered;
    let stages = schedule.bodies.values().flat_map(|body| &body.stages);
    let mut lane =
        DISPATCHER + stages.map(|it| datapath(graph, schedule, it, it.phases) + queues(graph, it)).sum();
    // A ring chooses between a new work-item and one that comes round.
    let rings = schedule.bodies.iter().filter(|it| graph.is_interleaved(it.0));
    lane = lane + Area::of_luts(rings.map(|(_, body)| bits(graph, &body.inputs)).sum::<u32>());
    let preparation = &schedule.preparation;
    let is_setting = |id: &&NodeId| matches!(graph[**id].kind, Kind::Setting(_));
    let settings = bits(graph, preparation.nodes.iter().filter(is_setting));
    let kept =
        preparation.nodes.iter().filter(|it| !is_setting(it)).map(|&id| graph.width(id).min(32)).sum::<u32>();
    let mut shared = CONTROLLER
        + datapath(graph, schedule, preparation, 1)
        + logic((settings / 8).into(), (settings + kept / 2).into());
    for operator in &schedule.operators {
        let place = if graph[operator.users[0]].uniform { &mut shared } else { &mut lane };
        *place = *place + apart(graph, operator, board);
    }
    shared + lane * graph.choices.lanes + of_memories(lowered, &board.memory).values().copied().sum()
}

/// Each object's RAMs and load-store units, in all lanes. The first buffer with atomics stands for their cache.
pub fn of_memories(Lowered { graph, schedule }: &Lowered, bus: &Memory) -> SecondaryMap<ObjectId, Area> {
    let mut areas = on_chip(graph);
    for stage in schedule.bodies.values().flat_map(|body| &body.stages) {
        for access in stage.requests.iter().filter_map(|&id| graph.access(id)) {
            areas[access.object] = areas[access.object] + unit(graph, bus, access, stage.depth);
        }
    }
    areas.values_mut().for_each(|area| *area = *area * graph.choices.lanes);
    if let Some(first) = graph.accesses.values().find(|it| it.unit == Unit::Atomics) {
        let lines = graph.choices.atomic_cache_lines;
        let rams =
            Area::of_ram(bus.data_bits * 9 / 8, lines) + Area::of_ram(TAG_BITS + bus.address_bits, lines);
        areas[first.object] = areas[first.object] + rams + choice(bus.data_bits, 7) + logic(200, 350);
    }
    areas
}

/// With the multiplexers and the registers before it.
fn apart(graph: &Graph, Operator { kind, latency, users }: &Operator, board: &BoardSpec) -> Area {
    let widths = kind.operand_widths();
    let own = match kind {
        OperatorKind::Function(function, width) => functions::pipelined(*function, *width, board).area,
        OperatorKind::Op { op, width, .. } => {
            let operands: Vec<_> = widths.iter().map(|&it| (it, None)).collect();
            Area::of_operator(op, *width, &operands, *latency)
                + Area::of_flip_flops(widths.iter().sum::<u32>() + latency)
        }
    };
    let operands = users.iter().flat_map(|&id| graph.operands(id));
    let pins: u32 = operands.map(|it| graph.width(it) * if graph.value(it).is_some() { 1 } else { 4 }).sum();
    own + Area::of_luts(if users.len() > 1 { pins / 8 } else { 0 })
}

fn bits<'a>(graph: &Graph, nodes: impl IntoIterator<Item = &'a NodeId>) -> u32 {
    nodes.into_iter().map(|&id| graph.width(id)).sum()
}

/// Operators, and the delays between them.
fn datapath(graph: &Graph, schedule: &Schedule, stage: &Stage, interval: u32) -> Area {
    let mut area = Area::of_flip_flops(stage.latency);
    let mut last_uses = rustc_hash::FxHashMap::<NodeId, u32>::default();
    let mut note_use =
        |id: NodeId, time: u32| _ = last_uses.entry(id).and_modify(|it| *it = time.max(*it)).or_insert(time);
    for &id in &stage.nodes {
        schedule.flow.needs(id).iter().for_each(|&it| note_use(it, schedule.timings[id].start));
        area = area
            + match &graph[id].kind {
                _ if schedule.operator_of[id].is_some() => Area::default(),
                Kind::Op { op, operands } => {
                    let operands: Vec<_> = operands.iter().map(|&it| shape(graph, it, op)).collect();
                    Area::of_operator(op, graph.width(id), &operands, schedule.timings[id].latency)
                }
                Kind::Phi { .. } => choice(graph.width(id), 2) + Area::of_flip_flops(graph.width(id)),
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
        Area::of_delay(
            graph.width(id),
            if is_steady { 0 } else { last_use.saturating_sub(ready).div_ceil(interval) },
        )
    };
    area + last_uses.into_iter().map(delay).sum()
}

/// An operand's width, and its operator if that is a constant.
fn shape<'g>(graph: &'g Graph, id: NodeId, user: &Op) -> (u32, Option<&'g Op>) {
    let takes_any_width = !matches!(user, Op::Float(..) | Op::Div { .. } | Op::Rem { .. });
    match graph.as_op(id) {
        Some((op @ Op::Const(_), _)) => (graph.width(id), Some(op)),
        Some((Op::ZExt, &[narrower])) if takes_any_width => (graph.width(narrower), None),
        _ => (graph.width(id), None),
    }
}

/// Those of the stage's tokens, and the memory of a barrier after it.
fn queues(graph: &Graph, stage: &Stage) -> Area {
    let carried = bits(graph, stage.outputs.iter().filter(|id| stage.requests.binary_search(id).is_err()));
    let tokens = STAGE + Area::of_fifo(carried + stage.requests.len() as u32, stage.depth);
    match stage.ends_in_barrier(graph) {
        true => {
            let counters = logic(20, 25) * graph.choices.slots + logic(60, 20);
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
            let tags = Area::of_ram(TAG_BITS + bus.address_bits, lines) + logic(120, 240);
            let tags = tags * tagged.into() + Area::of_flip_flops(access.bytes * 8 + 50);
            let places = beat / 8 / access.align.min(beat / 8);
            let aligner = choice(access.bytes * 8, places).luts.min(u64::from(beat) * 2);
            let control =
                Area::of_fifo(bus.address_bits, 16) + Area::of_fifo(16, depth) + Area::of_luts(80 + aligner);
            requests + Area::of_ram(beat, lines * beats_in_line) + tags + control
        }
        Unit::Storer => {
            let places = (2 * bus.burst_beats).max(16);
            let gathered = Area::of_fifo(beat + beat / 32, places) + Area::of_fifo(bus.address_bits, places);
            requests + gathered + Area::of_luts(170 + beat / 2) + Area::of_flip_flops(beat + 60)
        }
        _ => {
            requests
                + Area::of_fifo(graph.width(access.node), depth)
                + logic((asked / 2 + 10).into(), asked.into())
        }
    }
}

fn on_chip(graph: &Graph) -> SecondaryMap<ObjectId, Area> {
    let mut areas = SecondaryMap::<ObjectId, Area>::new();
    for ((object, _), users) in bind::banks(graph) {
        let word = graph[object].word_bytes.unwrap_or(0) * 8;
        let copy = |depth| match graph[object].storage {
            Storage::Rom { .. } => Area::of_rom(word, depth),
            _ => Area::of_ram(word, depth),
        };
        let windows = users.iter().filter_map(|&it| graph[it].pattern.reach.as_ref());
        areas[object] = areas[object]
            + match graph.choices.memory(object).windowed {
                true => windows.map(|words| copy(words.len() as u32)).sum(),
                false => copy(graph.bank_depth(object)) * bind::copies(graph, &users),
            };
    }
    areas
}
