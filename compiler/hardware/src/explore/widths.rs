//! Chooses a kernel's lanes: the fastest shape that fits, and of those about as fast the smallest.

use std::collections::BTreeSet;

use cranelift_entity::EntitySet;
use gatecl_netlist::{Area, Op};
use serde::Serialize;

use super::services::{Plan, Planner, may_share_banks};
use super::{Allowance, Budget, Explored, Resource, explore, occupancy};
use crate::analysis::{Aliasing, Iterations, Lanes, Windows};
use crate::convert::Input;
use crate::error::Error;
use crate::graph::{Access, Choices, Graph, Kind, ScopeId};
use crate::passes::{BEFORE_LANES, converge};
use crate::{functions, lower, part};

const COLUMNS: [u32; 12] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 32, 64];
const ROWS: [u32; 10] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
const MOST_LANES: u32 = 128;
/// Where the source names no size, groups are taken to have this many work-items in a row, if they have rows.
const USUAL_ROW: u32 = 16;
/// A shape that is no more than this much slower counts as equal, and one must gain this much to be built at all.
const NEAR_ENOUGH: f64 = 1.05;
const LEAST_GAIN: f64 = 1.25;
/// What a row of lanes loses by not filling whole beats.
const ODD_ROW: f64 = 1.1;
/// The guess of an area leaves out what carries values from stage to stage.
const CARRYING: f64 = 1.1;
/// A shorter loop spends its time filling and draining.
const FEWEST_ITERATIONS: u64 = 16;
const MOST_TRIES: usize = 4;
/// No graph is widened unasked beyond about this many nodes.
const MOST_NODES: u32 = 12_000;
const MOST_ACCESSES: usize = 256;
/// Nor beyond the units that the bus can choose among in a cycle, or that a stage can wait for.
const MOST_UNITS: u32 = 28;
const COPIES: [u32; 4] = [2, 3, 4, 6];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub columns: u32,
    pub rows: u32,
    pub copies: u32,
}

impl Shape {
    pub const ONE: Shape = Shape { columns: 1, rows: 1, copies: 1 };
}

/// Why a kernel has no more lanes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum WidthLimit {
    /// The source or an option names them, or asks for the kernel as it is written.
    Asked,
    /// No token has more, for groups of its size and a kernel of its length.
    Shape,
    Bus,
    Ports {
        memory: String,
    },
    /// No loop of a single work-item kernel has independent iterations.
    Dependence,
    /// Its work-items print, use channels, or wait for each other.
    Order,
    Resource {
        resource: Resource,
    },
}

/// The kernel's graph as it comes to be widened, for lanes in every direction that it has.
fn probe(input: Input, allowance: Allowance) -> Result<Result<Graph, WidthLimit>, Error> {
    let header = crate::convert::header(input.kernel);
    if header.ordered || header.autorun || header.printf_buffer.is_some() {
        return Ok(Err(WidthLimit::Order));
    }
    let shape =
        Shape { columns: 2, rows: if header.one_dimensional || header.task { 1 } else { 2 }, copies: 1 };
    let mut graph = lower::start(input, &occupancy::first_choices(input, Allowance { shape, ..allowance }))?;
    lower::run(BEFORE_LANES, &mut graph, input.board)?;
    choose_loops(&mut graph);
    Ok(match header.task {
        true if graph.choices.widened.is_empty() => Err(WidthLimit::Dependence),
        false if may_wait_for_others(&graph) => Err(WidthLimit::Order),
        _ => {
            converge::run(&mut graph, input.board);
            Ok(graph)
        }
    })
}

/// Whether a loop may go on until another work-item has written something. One in the same token never would.
fn may_wait_for_others(graph: &Graph) -> bool {
    let (nexts, has_fences) = (graph.nexts(), graph.nodes.values().any(|it| it.kind == Kind::Fence));
    let is_condition = |id: &_| matches!(graph.nodes[*id].kind, Kind::Again { .. });
    let (mut pending, mut seen): (Vec<_>, _) = (graph.ids().filter(is_condition).collect(), EntitySet::new());
    while let Some(id) = pending.pop() {
        let is_news = |it: &Access| it.is_atomic() || it.volatile || has_fences;
        if graph.access(id).is_some_and(is_news) && graph[graph[id].scope].parent.is_some() {
            return true;
        }
        if seen.insert(id) {
            pending.extend(graph.operands(id).into_iter().chain(nexts.get(&id).map(|it| it.1)));
        }
    }
    false
}

fn choose_loops(graph: &mut Graph) {
    if !graph.header.task {
        return;
    }
    let outer: BTreeSet<ScopeId> = graph.scopes.values().filter_map(|it| it.parent).collect();
    let is_short = |it: &ScopeId| {
        graph[*it]
            .trip_count
            .as_ref()
            .is_some_and(|it| it.parse().is_ok_and(|it: u64| it < FEWEST_ITERATIONS))
    };
    graph.choices.widened =
        graph.scopes.keys().skip(1).filter(|it| !outer.contains(it) && !is_short(it)).collect();
    let (lanes, aliasing) = (Lanes::new(graph), Aliasing::new(graph));
    let independent =
        graph.choices.widened.iter().copied().filter(|&it| Iterations::of(&lanes, &aliasing, it).is_some());
    graph.choices.widened = independent.collect();
}

/// Makes the choices that follow from the shape, in a graph that is about to be widened.
pub fn choose(graph: &mut Graph, input: Input, allowance: Allowance) -> Result<(), Error> {
    if graph.choices.lanes() > 1 {
        choose_loops(graph);
        graph.choices = with_planner(graph, input, |it| it.plan(graph.choices.clone()).choices);
    } else if let Some(Ok(probed)) =
        (graph.choices.copies > 1 && !allowance.is_asked).then(|| probe(input, allowance)).transpose()?
    {
        // Only a graph with lanes shows what differs between work-items.
        let planned = with_planner(&probed, input, |it| it.plan(graph.choices.clone()).choices);
        for (object, chosen) in planned.memories.into_iter().filter(|it| it.1.cache_banks.is_some()) {
            let banks = chosen.cache_banks.filter(|_| may_share_banks(graph, &input.board.memory, object));
            graph.choices.memory_mut(object).cache_banks = banks;
        }
    }
    Ok(())
}

fn with_planner<T>(graph: &Graph, input: Input, run: impl FnOnce(&Planner) -> T) -> T {
    let (lanes, aliasing) = (Lanes::new(graph), Aliasing::new(graph));
    run(&Planner { lanes: &lanes, windows: &Windows::new(&lanes, &aliasing), bus: &input.board.memory })
}

struct Candidate {
    shape: Shape,
    /// For a work-item.
    cycles: f64,
    limit: WidthLimit,
    area: Area,
    is_practical: bool,
}

fn candidates(planner: &Planner, input: Input, shapes: impl Iterator<Item = Shape>) -> Vec<Candidate> {
    let (graph, by_spread) = (planner.lanes.graph, datapath(planner.lanes, input));
    let candidate = |shape @ Shape { columns, rows, copies }| {
        let Plan { choices, cycles, limit, area, units } =
            planner.plan(Choices { columns, rows, copies, ..graph.choices.clone() });
        let counts = [1, columns, rows, columns * rows].into_iter().zip(by_spread);
        let (area, nodes) =
            counts.fold((area, 0), |all, (count, own)| (all.0 + own.0 * count, all.1 + own.1 * count));
        let work_items = match graph.header.required_group {
            _ if graph.header.task => 1.,
            Some(sizes) if !graph.header.row_by_row => {
                f64::from(sizes.iter().product::<u32>()) / f64::from(choices.tokens_in(sizes))
            }
            _ => f64::from(columns * rows),
        };
        let loss = if columns.is_power_of_two() || limit == WidthLimit::Bus { 1. } else { ODD_ROW };
        let cycles = cycles * loss / (work_items * f64::from(copies));
        let is_practical = nodes * copies <= MOST_NODES && units * copies <= MOST_UNITS;
        Candidate { shape, cycles, limit, area: part::on_board(area * copies, input.board), is_practical }
    };
    shapes.map(candidate).collect()
}

/// The area and the count of the nodes that exist once, for each column, for each row, and for each lane.
fn datapath(lanes: &Lanes, input: Input) -> [(Area, u32); 4] {
    let (graph, mut all) = (lanes.graph, [(Area::default(), 0); 4]);
    for (id, node) in graph.nodes.iter().filter(|it| !it.1.kind.is_wiring()) {
        let bits = lanes.ranges.bits(id).min(node.width);
        let area = match &node.kind {
            Kind::Call { function, .. } => functions::pipelined(*function, node.width, input.board).area,
            Kind::Op {
                op: op @ (Op::Float(..) | Op::Mul { .. } | Op::Div { .. } | Op::Rem { .. }),
                operands,
            } => {
                let shape = |&it| {
                    let constant = graph.as_op(it).map(|it| it.0).filter(|it| matches!(it, Op::Const(_)));
                    (
                        if matches!(op, Op::Float(..)) { graph.width(it) } else { lanes.ranges.bits(it) },
                        constant,
                    )
                };
                Area::of_operator(op, bits, &operands.iter().map(shape).collect::<Vec<_>>(), 0)
            }
            Kind::Op { op: Op::Slice { .. } | Op::Not, .. } => Area::default(),
            Kind::Op { op: Op::Shl | Op::LShr | Op::AShr, operands }
                if graph.value(operands[1]).is_some() =>
            {
                Area::default()
            }
            Kind::Op { .. } => Area::of_luts(bits),
            Kind::Phi { .. } if !graph.header.task => Area::of_luts(2 * bits),
            _ => Area::default(),
        };
        let spread = lanes.spread(id);
        let own = &mut all[usize::from(lanes.step(id).is_none()) + 2 * usize::from(spread.rows)];
        *own = (own.0 + area, own.1 + 1);
    }
    all
}

fn fastest<'a>(candidates: impl Iterator<Item = &'a Candidate> + Clone) -> Option<&'a Candidate> {
    let least = candidates.clone().map(|it| it.cycles).reduce(f64::min)?;
    candidates.filter(|it| it.cycles <= least * NEAR_ENOUGH).min_by_key(|it| it.area.luts)
}

/// The shape of the lanes that the source or an option asks for. They are copies where those are faster.
pub fn asked_shape(input: Input, allowance: Allowance) -> Result<Shape, Error> {
    let attributes = &input.kernel.attributes;
    let (all, copies) = (attributes.lanes.unwrap_or(1), attributes.compute_units.unwrap_or(1));
    let (lanes, only_copies) = (all / copies, Shape { copies: all, ..Shape::ONE });
    let Some(Ok(graph)) = (lanes > 1).then(|| probe(input, allowance)).transpose()? else {
        return Ok(only_copies);
    };
    let rows = (1..=if graph.choices.rows > 1 { lanes } else { 1 }).filter(|&it| lanes.is_multiple_of(it));
    let shapes =
        [Shape::ONE].into_iter().chain(rows.map(|rows| Shape { columns: lanes / rows, rows, copies: 1 }));
    let shapes = with_planner(&graph, input, |it| candidates(it, input, shapes));
    let least = shapes[1..].iter().map(|it| it.cycles).fold(f64::MAX, f64::min);
    let best =
        shapes[1..].iter().find(|it| it.cycles <= least * NEAR_ENOUGH).expect("the least is among them");
    let waits = matches!(best.limit, WidthLimit::Ports { .. })
        && best.cycles * f64::from(lanes) > 2. * shapes[0].cycles;
    Ok(if waits && !graph.header.task { only_copies } else { Shape { copies, ..best.shape } })
}

/// The first has one lane. Copies are for lists, where a lane takes new work while its neighbours still walk theirs.
fn shapes(planner: &Planner) -> impl Iterator<Item = Shape> {
    let (graph, header) = (planner.lanes.graph, &planner.lanes.graph.header);
    let most = match header.required_group {
        _ if header.task || header.row_by_row => [MOST_LANES; 2],
        Some([x, y, _]) => [x.next_power_of_two(), y],
        None => [if header.one_dimensional { MOST_LANES } else { USUAL_ROW }, USUAL_ROW / 2],
    };
    // Groups mostly have sizes that are powers of two.
    let suits = move |count: u32, dimension: usize| {
        let divides = header.required_group.is_some_and(|it| it[dimension].is_multiple_of(count));
        count <= most[dimension] && (header.row_by_row || divides || count.is_power_of_two())
    };
    let rows = ROWS.into_iter().filter(move |&it| suits(it, 1) && (it == 1 || graph.choices.rows > 1));
    let all = rows
        .flat_map(move |rows| COLUMNS.into_iter().filter(move |&it| suits(it, 0)).map(move |it| (it, rows)));
    let all = all.filter(|(columns, rows)| columns * rows <= MOST_LANES);
    let has_lists = !header.grouped && graph.scopes.keys().any(|it| planner.walks_lists(it));
    let copies = COPIES.into_iter().filter(move |_| has_lists).map(|copies| Shape { copies, ..Shape::ONE });
    all.map(|(columns, rows)| Shape { columns, rows, copies: 1 }).chain(copies)
}

/// Gives a kernel of one lane more of them, as far as it gains by them and stays within `room`.
pub fn widen(kernel: &mut Explored, room: &Budget) -> Result<(), Error> {
    let (input, allowance) = (kernel.input, kernel.allowance);
    let Graph { nodes, accesses, .. } = &kernel.lowered.graph;
    if nodes.len() > MOST_NODES as usize || accesses.len() > MOST_ACCESSES {
        kernel.width_limit = WidthLimit::Shape;
        return Ok(());
    }
    let graph = match probe(input, allowance)? {
        Ok(graph) => graph,
        Err(limit) => {
            kernel.width_limit = limit;
            return Ok(());
        }
    };
    let all = with_planner(&graph, input, |it| candidates(it, input, shapes(it)));
    let (narrow, rest) = (&all[0], kernel.area);
    let mut tried: Vec<&Candidate> = Vec::new();
    let mut factors = Resource::ALL.map(|it| if it == Resource::Luts { CARRYING } else { 1. });
    let added = |it: &Candidate, resource: Resource| {
        resource.of(it.area).saturating_sub(resource.of(narrow.area)) as f64
    };
    let guess = |it: &Candidate, factors: [f64; 5]| {
        super::budget::area_from(|of| of.of(rest) + (added(it, of) * factors[of as usize]) as u64)
    };
    let (mut scarce, mut tries) = (None, 0..MOST_TRIES);
    let chosen = loop {
        // What a shape has turned out to lack, those with as many lanes lack too, unless the guess sees why.
        let is_open = |it: &&Candidate| {
            let is_smaller = |other: &&Candidate| it.area.luts < other.area.luts;
            tried.iter().all(is_smaller) && it.is_practical && it.cycles * LEAST_GAIN <= narrow.cycles
        };
        let fitting = all.iter().filter(is_open).filter(|it| room.holds(guess(it, factors)));
        let Some(best) = fastest(fitting).filter(|_| tries.next().is_some()) else { break narrow };
        let block_rams = allowance.block_rams.min((room.limits.bram36 * 5 / 4) as u32);
        let wide = explore(
            input,
            Allowance {
                shape: best.shape,
                block_rams,
                urams: room.limits.uram as u32,
                is_asked: false,
                ..allowance
            },
        )?;
        let capacity = |it: &Explored| it.lowered.graph.choices.barrier_capacity;
        let keeps_groups = graph.header.required_group.is_some() || capacity(&wide) >= capacity(kernel);
        if room.holds(wide.area) && keeps_groups {
            *kernel = wide;
            break best;
        }
        scarce = Some(room.scarcest(wide.area).0);
        let lanes = |it: &Candidate| f64::from(it.shape.columns * it.shape.rows * it.shape.copies);
        for resource in Resource::ALL.into_iter().filter(|it| it.of(wide.area) > it.of(room.limits)) {
            let real = resource.of(wide.area).saturating_sub(resource.of(rest)) as f64;
            factors[resource as usize] = real / added(best, resource).max(1.);
            // The guess knows little of RAM, which is taken to grow with the lanes.
            if matches!(resource, Resource::BlockRams | Resource::Urams | Resource::FlipFlops) {
                let most = lanes(best) * resource.of(room.limits) as f64 / resource.of(wide.area) as f64;
                tried.extend(all.iter().filter(|it| lanes(it) > most).min_by_key(|it| it.area.luts));
                factors[resource as usize] = 1.;
            }
        }
        tried.push(best);
    };
    let faster =
        all.iter().filter(|it| it.cycles * LEAST_GAIN <= chosen.cycles).min_by_key(|it| it.area.luts);
    kernel.width_limit = match faster {
        Some(it) => WidthLimit::Resource { resource: scarce.unwrap_or(room.scarcest(guess(it, factors)).0) },
        None if chosen.limit == WidthLimit::Shape => {
            all.last().map_or(WidthLimit::Shape, |it| it.limit.clone())
        }
        None => chosen.limit.clone(),
    };
    Ok(())
}
