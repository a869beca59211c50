//! Checks each access against its object's bounds, and cuts it into what the memory can do at once.
//!
//! Afterwards an access on the bus has a byte address. Any other has the address of a word, below
//! which a store or an atomic has the index of its part of the word; it gives back the whole word.

use gatecl_boards::{BoardSpec, Memory};
use gatecl_ir::{Banks, Remark};
use gatecl_netlist::Op;

use super::lay_out::piece_bytes;
use crate::bits::{alignment_of, index_bits};
use crate::graph::{Access, Action, Graph, NodeId, Rebuild, Request, Storage};

pub fn run(graph: &mut Graph, board: &BoardSpec) {
    *graph = Rebuild::run(graph, |pass, id| {
        let Some(old) = graph.access(id).filter(|it| !it.is_transfer()) else { return Some(pass.copy(id)) };
        let access = Access { align: graph.alignment(old), ..pass.access(old) };
        match access.mask_grain {
            Some(_) => Some(add_masked(&mut pass.new, &board.memory, access, graph.width(id))),
            None => add_pieces(&mut pass.new, &board.memory, access),
        }
    });
}

/// Its members' bounds are checked already. It may start before its buffer, where an unsigned index has
/// wrapped around.
fn add_masked(graph: &mut Graph, bus: &Memory, mut access: Access, width: u32) -> NodeId {
    access.align = access.align.min(bus.beat_bytes() as u32);
    access.offset = Some(access.offset());
    let end = graph.plus(access.offset(), access.bytes.into());
    let end = graph.resize(end, 32);
    let end = graph.resize(end, 64);
    let near_buffer = graph.plus(end, u128::from(access.bytes).wrapping_neg());
    access.request.address = address(graph, bus, &access, near_buffer);
    graph.add_access(access, width)
}

/// Gives what the access reads.
fn add_pieces(graph: &mut Graph, bus: &Memory, access: Access) -> Option<NodeId> {
    let active = graph.check_bounds(&access);
    let word = graph[access.object].word_bytes;
    let beat = bus.beat_bytes() as u32;
    let mut results = Vec::new();
    let mut start = 0;
    while start < access.bytes {
        let left = access.bytes - start;
        let align = alignment_of(start, access.align).min(beat.max(word.unwrap_or(0)));
        let bytes = word.map_or(left.min(beat), |word| piece_bytes(access.action, left, align, word));
        let offset = graph.plus(access.offset(), start.into());
        let source = access.source.moved_by(start.into());
        let mut piece = Access { bytes, align, active, offset: Some(offset), source, ..access.clone() };
        let (routes, in_bank) = match graph.choices.memory(access.object).banks {
            Some(banks) => routes(graph, banks, &piece),
            None => (vec![Route { bank: 0, taken: graph.constant(1, 1) }], offset),
        };
        let address = address(graph, bus, &piece, in_bank);
        let mut part_of = |data: Option<NodeId>| data.map(|it| graph.slice(it, start * 8, bytes * 8));
        let Request { data, expected, .. } = access.request;
        piece.request = Request { address, data: part_of(data), expected: part_of(expected), mask: None };
        if let Some(read) = add_routes(graph, &piece, &routes) {
            let part = part_of_word(graph, &piece, offset).unwrap_or_else(|| graph.constant(1, 0));
            results.push(graph.op(Op::Extract { stride: bytes * 8 }, bytes.min(left) * 8, &[read, part]));
        }
        start += bytes;
    }
    (!results.is_empty()).then(|| graph.concat(&results))
}

/// An access goes to `bank` if `taken` holds.
struct Route {
    bank: u32,
    taken: NodeId,
}

/// The banks that the access can be in, and its offset within its bank.
fn routes(graph: &mut Graph, banks: Banks, access: &Access) -> (Vec<Route>, NodeId) {
    let short = graph.slice(access.offset(), 0, index_bits(graph[access.object].size));
    let offset = graph.resize(short, 32);
    let mut divided = |whole: NodeId, by: u32| {
        [Op::Div { signed: false }, Op::Rem { signed: false }]
            .map(|op| graph.with_constant(op, whole, by.into()))
    };
    let [stripe, in_stripe] = divided(offset, banks.stride);
    let [row, bank] = divided(stripe, banks.count);
    let row_start = graph.with_constant(Op::Mul { signed: false }, row, banks.stride.into());
    let fixed = access.fixed_bank(banks);
    graph.remarks.insert(fixed.map_or(Remark::RoutedBank, |_| Remark::FixedBank));
    let routes = match fixed {
        Some(bank) => vec![Route { bank, taken: graph.constant(1, 1) }],
        None => {
            let route = |number: u32| {
                let wanted = graph.like(bank, number.into());
                Route { bank: number, taken: graph.compare(Op::Eq, bank, wanted) }
            };
            (0..banks.count).map(route).collect()
        }
    };
    (routes, graph.binary(Op::Add, row_start, in_stripe))
}

/// Gives the word that is read, from whichever bank is taken.
fn add_routes(graph: &mut Graph, piece: &Access, routes: &[Route]) -> Option<NodeId> {
    let word = graph[piece.object].word_bytes.unwrap_or(piece.bytes);
    let width = if piece.action == Action::Store { 0 } else { word * 8 };
    let mut read = None;
    for &Route { bank, taken } in routes {
        let active = graph.and(piece.active, taken);
        let node =
            graph.add_access(Access { bank, may_miss: routes.len() > 1, active, ..piece.clone() }, width);
        read = (width > 0).then(|| read.map_or(node, |others| graph.mux(taken, node, others)));
    }
    read
}

fn part_of_word(graph: &mut Graph, access: &Access, offset: NodeId) -> Option<NodeId> {
    let parts = Some(graph[access.object].word_bytes? / access.bytes).filter(|&parts| parts > 1)?;
    Some(graph.slice(offset, access.bytes.ilog2(), parts.ilog2()))
}

fn address(graph: &mut Graph, bus: &Memory, access: &Access, offset: NodeId) -> NodeId {
    let object = access.object;
    let word_bits = graph[object].word_bytes.map_or(0, u32::ilog2);
    let mut parts = Vec::from_iter(part_of_word(graph, access, offset).filter(|_| access.writes()));
    if graph[object].is_buffer() {
        let start = graph.argument(object, 64);
        let sum = graph.binary(Op::Add, start, offset);
        parts.push(graph.slice(sum, word_bits, bus.address_bits - word_bits));
        return graph.concat(&parts);
    }
    let index = graph.slice(offset, word_bits, index_bits(graph.words_in_bank(object)));
    match graph[object].storage {
        Storage::Local if graph.choices.slots > 1 => parts.extend([graph.slot(), index]),
        Storage::Private if graph.choices.tickets > 1 => parts.extend([graph.ticket(), index]),
        Storage::LocalArgument => parts.push(graph.in_slot(index)),
        _ => parts.push(index),
    }
    graph.concat(&parts)
}
