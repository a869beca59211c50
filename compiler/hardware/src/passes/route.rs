//! Sends each piece of an array with banks to the banks that it can be in.
//!
//! Pieces that are always in different banks, as `a[i]` and `a[i + 1]` are, go through a rotator. Each bank then has
//! one access for them all.

use gatecl_boards::{BoardSpec, Memory};
use gatecl_ir::{Banks, Remark};
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use super::guard::{address, part_in};
use crate::analysis::{Aliasing, Direction, LowBits, Rotation, groups, homes};
use crate::bits::index_bits;
use crate::graph::{Access, AccessId, Action, Graph, NodeId, Rebuild, Request};

/// The bytes of all the words that a rotator moves.
pub const WIDEST_ROTATOR: u32 = 1024;

fn is_unrouted(graph: &Graph, access: &Access) -> bool {
    access.offset.is_none() && !graph.choices.memory(access.object).banks.is_empty()
}

pub fn run(graph: &mut Graph, board: &BoardSpec) {
    for direction in Direction::BOTH {
        let is_due =
            |it: &&Access| is_unrouted(graph, it) && it.writes() == (direction == Direction::StoresDown);
        if !graph.accesses.values().any(|it| is_due(&it)) {
            continue;
        }
        let rotations = rotations(graph);
        let families = families(graph, direction, &rotations);
        let homes = homes(graph, &families);
        let mut loaded = FxHashMap::default();
        *graph = Rebuild::run(graph, |pass, id| {
            let Some(old) = graph.access(id).filter(is_due) else { return Some(pass.copy(id)) };
            let Some(family) = homes.get(&id) else {
                return add_routes(pass.access(old), &board.memory, &mut pass.new);
            };
            if graph[family[if old.writes() { family.len() - 1 } else { 0 }]].node == id {
                let members = family.iter().map(|&it| (&graph[it], &rotations[&graph[it].node]));
                loaded.extend(add_rotated(pass, &board.memory, id, members.collect()));
            }
            loaded.get(&id).copied()
        });
    }
}

fn rotations(graph: &Graph) -> FxHashMap<NodeId, Rotation> {
    let mut low_bits = LowBits::new(graph);
    let unrouted = graph.accesses.values().filter(|it| is_unrouted(graph, it));
    unrouted
        .filter_map(|it| {
            Some((it.node, low_bits.rotation(it.offset(), 0, &graph.choices.memory(it.object).banks)?))
        })
        .collect()
}

fn families(
    graph: &Graph,
    direction: Direction,
    rotations: &FxHashMap<NodeId, Rotation>,
) -> Vec<Vec<AccessId>> {
    let (aliasing, known_at) = (Aliasing::new(graph), graph.known_at());
    let kinship = |it: &Access| {
        let rotation = rotations.get(&it.node).filter(|_| !it.volatile && it.share.is_none())?;
        let is_worthwhile =
            it.possible_banks(&graph.choices.memory(it.object).banks).len() > 1 && rotation.places > 1;
        (is_worthwhile && rotation.places * graph[it.object].word_bytes? <= WIDEST_ROTATOR)
            .then_some((&rotation.class, it.bytes))
    };
    let suits = |members: &[AccessId], it: &Access| {
        let first = graph[members[0]].node;
        members.iter().all(|&other| rotations[&graph[other].node].place != rotations[&it.node].place)
            && (it.writes() || graph.operands(it.node).iter().all(|&operand| known_at[operand] < Some(first)))
    };
    let meet = |a: &Access, b: &Access| {
        let are_apart = |(a, b): (&Rotation, &Rotation)| a.class == b.class && a.place != b.place;
        aliasing.meet(a, b) && !rotations.get(&a.node).zip(rotations.get(&b.node)).is_some_and(are_apart)
    };
    groups(graph, direction, kinship, suits, meet)
}

/// Gives the piece's bank. Its address becomes the one within that.
fn locate(graph: &mut Graph, bus: &Memory, piece: &mut Access) -> NodeId {
    let whole = *piece.offset.insert(piece.request.address);
    let short = graph.slice(whole, 0, index_bits(graph[piece.object].size));
    let (mut offset, mut bank) = (graph.resize(short, 32), graph.constant(32, 0));
    for Banks { count, stride } in graph.choices.memory(piece.object).banks.clone().into_iter().rev() {
        let mut divided = |whole: NodeId, by: u32| {
            [Op::Div { signed: false }, Op::Rem { signed: false }]
                .map(|op| graph.with_constant(op, whole, by.into()))
        };
        let [stripe, in_stripe] = divided(offset, stride);
        let [row, digit] = divided(stripe, count);
        [offset, bank] = [(row, stride, in_stripe), (bank, count, digit)].map(|(high, base, low)| {
            let high = if graph.value(high) == Some(0) {
                high
            } else {
                graph.with_constant(Op::Mul { signed: false }, high, base.into())
            };
            graph.binary(Op::Add, high, low)
        });
    }
    piece.request.address = address(graph, bus, piece, offset);
    bank
}

fn add_in_bank(graph: &mut Graph, piece: Access, bank: u32) -> NodeId {
    let width =
        if piece.action == Action::Store { 0 } else { graph[piece.object].word_bytes.unwrap_or(0) * 8 };
    graph.add_access(Access { bank: piece.bank * graph.partitions(piece.object) + bank, ..piece }, width)
}

/// An access in each bank that the piece can be in. Gives what it reads.
fn add_routes(mut piece: Access, bus: &Memory, graph: &mut Graph) -> Option<NodeId> {
    let (bank, banks) =
        (locate(graph, bus, &mut piece), piece.possible_banks(&graph.choices.memory(piece.object).banks));
    let may_miss = banks.len() > 1;
    graph.remarks.insert(if may_miss { Remark::RoutedBank } else { Remark::FixedBank });
    let mut read = None;
    for number in banks {
        let wanted = graph.like(bank, number.into());
        let taken = if may_miss { graph.compare(Op::Eq, bank, wanted) } else { graph.constant(1, 1) };
        let active = graph.and(piece.active, taken);
        let node = add_in_bank(graph, Access { may_miss, active, ..piece.clone() }, number);
        read = (piece.action != Action::Store)
            .then(|| read.map_or(node, |others| graph.mux(taken, node, others)));
    }
    read.map(|word| part_in(graph, &piece, word))
}

/// Each element moves down by `by` places, and round.
fn rotated(graph: &mut Graph, elements: &[NodeId], by: NodeId) -> Vec<NodeId> {
    if elements.iter().all(|&it| it == elements[0]) {
        return elements.to_vec();
    }
    let (width, count) = (graph.width(elements[0]), elements.len() as u32);
    let twice = graph.concat(&elements.repeat(2));
    let all = graph.op(Op::Extract { stride: width }, width * count, &[twice, by]);
    (0..count).map(|at| graph.slice(all, at * width, width)).collect()
}

/// In the place of the member `now`. Gives what each member reads.
fn add_rotated(
    pass: &mut Rebuild,
    bus: &Memory,
    now: NodeId,
    members: Vec<(&Access, &Rotation)>,
) -> Vec<(NodeId, NodeId)> {
    let (model, Rotation { class, places, place }) = members[0];
    let (Banks { count, stride }, mut early) =
        (pass.old.choices.memory(model.object).banks[0], FxHashMap::default());
    let mut pieces: Vec<Option<Access>> = vec![None; *places as usize];
    for &(old, rotation) in &members {
        let mut piece = old.clone().map_operands(|it| pass.ahead_of_time(&mut early, now, it));
        locate(&mut pass.new, bus, &mut piece);
        pieces[rotation.place as usize] = Some(piece);
    }
    let (graph, first) = (&mut pass.new, pieces[*place as usize].clone().expect("it is a member"));
    let position = graph.slice(first.offset(), (count * stride / places).ilog2(), places.ilog2());
    let shift = graph.with_constant(Op::Sub, position, (*place).into());
    let (back, never) = (graph.negate(shift), graph.constant(1, 0));
    let mut by_bank = |part: fn(&Access) -> Option<NodeId>, absent: Option<NodeId>| {
        let elements: Option<Vec<NodeId>> =
            pieces.iter().map(|it| it.as_ref().map_or(absent, part)).collect();
        elements.map(|it| rotated(graph, &it, back))
    };
    let actives = by_bank(|it| Some(it.active), Some(never)).expect("each has a condition");
    let addresses =
        by_bank(|it| Some(it.request.address), Some(first.request.address)).expect("each has an address");
    let (data, offsets) =
        (by_bank(|it| it.request.data, first.request.data), by_bank(|it| it.offset, first.offset));
    let source = members.iter().fold(model.source.clone(), |all, it| all.joined(it.0)).anywhere();
    let in_bank = |at: usize| {
        let request = Request { data: data.as_ref().map(|it| it[at]), ..Request::at(addresses[at]) };
        let (align, offset) = (first.bytes, offsets.as_ref().map(|it| it[at]));
        let piece =
            Access { active: actives[at], request, align, offset, source: source.clone(), ..first.clone() };
        add_in_bank(graph, piece, at as u32 * (count / places) + class.constant as u32 / stride)
    };
    let words: Vec<NodeId> = (0..pieces.len()).map(in_bank).collect();
    graph.remarks.insert(Remark::RotatedBanks);
    let words = if model.writes() { Vec::new() } else { rotated(graph, &words, shift) };
    let read = pieces.iter().zip(words).filter_map(|(piece, word)| Some((piece.as_ref()?, word)));
    read.map(|(piece, word)| (piece.node, part_in(graph, piece, word))).collect()
}
