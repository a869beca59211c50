//! Checks each access against its object's bounds, and cuts it into what the memory can do at once.
//!
//! Afterwards an access on the bus has a byte address. Any other has the address of a word, below
//! which a store or an atomic has the index of its part of the word; it gives back the whole word.

use std::collections::BTreeSet;

use gatecl_bitstreams::FaultKind;
use gatecl_ir::Banks;
use gatecl_netlist::Op;

use super::banks::{self, Route};
use super::coalesce::WIDEST_WORD;
use crate::Subject;
use crate::bits::{alignment_of, index_bits};
use crate::convert::{in_slot, size_of, slot, ticket};
use crate::graph::{Access, Action, Graph, Id, Kind, Rebuild, Setting};
use crate::objects::{Object, ObjectId, Storage};

/// Stores alone make a memory's words no wider than this, as they mostly only fill it.
pub const WIDEST_WORD_FOR_STORES: u32 = 16;

/// How each object's memory is cut up.
pub struct Words {
    /// The bytes in a word. `None` for a buffer that is read and written in beats, and for a channel.
    bytes: Vec<Option<u32>>,
    banks: Vec<Option<Banks>>,
}

impl Words {
    /// A buffer goes in words if it has atomics, or is one of `resident`.
    pub fn new(graph: &Graph, subject: &Subject, resident: &BTreeSet<ObjectId>) -> Words {
        let is_atomic = |access: &&Access| matches!(access.action, Action::Atomic(_));
        let on_buffers = || graph.accesses.iter().filter(|it| subject.objects[it.object].is_buffer());
        let atomic_word = on_buffers().filter(is_atomic).map(|access| access.bytes).max().or(Some(4));
        let mut words = vec![None; subject.objects.len()];
        let banks = banks::granted(graph, &subject.objects);
        for access in graph.accesses.iter().filter(|it| !it.is_transfer()) {
            let word = &mut words[access.object];
            if !subject.objects[access.object].is_buffer() {
                let widest = if access.writes() { WIDEST_WORD_FOR_STORES } else { WIDEST_WORD };
                let widest = banks[access.object].map_or(widest, |it| alignment_of(it.stride, widest));
                *word = (*word).max(Some(piece_bytes(
                    access.action,
                    access.bytes,
                    alignment(graph, access),
                    widest,
                )));
            } else if is_atomic(&access) || resident.contains(&access.object) {
                *word = atomic_word;
            }
        }
        Words { bytes: words, banks }
    }

    pub fn of(&self, object: ObjectId) -> Option<u32> {
        self.bytes[object]
    }

    pub fn banks(&self, object: ObjectId) -> u32 {
        self.banks[object].map_or(1, |it| it.count)
    }

    fn in_bank(&self, object: ObjectId, subject: &Subject) -> u32 {
        let size = subject.objects[object].size;
        let bytes = self.banks[object].map_or(size, |it| size.div_ceil(it.stride * it.count) * it.stride);
        bytes.div_ceil(self.of(object).unwrap_or(1)).max(1)
    }

    /// The words in each bank of an on-chip object, with all the copies that groups or work-items have of it.
    pub fn depth(&self, object: ObjectId, subject: &Subject) -> u32 {
        let copies = match subject.objects[object].storage {
            Storage::Local => subject.shape.slots,
            Storage::Private => subject.shape.tickets.max(1),
            _ => 1,
        };
        self.in_bank(object, subject).saturating_mul(copies)
    }
}

pub fn alignment(graph: &Graph, access: &Access) -> u32 {
    access.align.max(1 << graph[access.offset].trailing_zeros.min(7))
}

/// The first piece that one word holds. A load may take in more than it needs.
fn piece_bytes(action: Action, left: u32, align: u32, word: u32) -> u32 {
    let wanted = if action == Action::Load { left.next_power_of_two() } else { 1 << left.ilog2() };
    wanted.min(align).min(word)
}

/// Adds the fault for an access outside its object, and gives the condition for one inside.
pub fn checked(graph: &mut Graph, objects: &[Object], access: &Access, active: Id) -> Id {
    let size = size_of(graph, objects, access.object);
    let too_small = graph.below(size, access.bytes.into());
    let short = graph.resize(size, 32);
    let past_last = graph.plus(short, u128::from(access.bytes - 1).wrapping_neg());
    let none = graph.like(past_last, 0);
    let limit = graph.mux(too_small, none, past_last);
    let limit = graph.resize(limit, 64);
    let inside = graph.compare(Op::Ult, access.offset, limit);
    let outside = graph.and_not(active, inside);
    let kind = if access.writes() { FaultKind::OutOfBoundsWrite } else { FaultKind::OutOfBoundsRead };
    graph.add_fault(kind, Some(access.object), outside);
    graph.and(active, inside)
}

pub fn guard(old: &Graph, subject: &Subject, words: &Words) -> Graph {
    Rebuild::run(old, |pass, id| {
        let (args, access) = match old[id].kind {
            Kind::Access(index) if !old.accesses[index].is_transfer() => {
                (pass.args(id), old.accesses[index].clone())
            }
            _ => return Some(pass.copy(id)),
        };
        let access = Access { offset: args[1], align: alignment(old, &access), ..access };
        let graph = &mut pass.new;
        if access.mask_grain.is_some() {
            let access = Access { align: access.align.min(subject.beat_bytes()), ..access };
            let offset = near_buffer(graph, &access);
            let at = address(graph, subject, &Access { offset, ..access.clone() }, words);
            let operands = [&[args[0], at], &args[2..]].concat();
            return Some(graph.add_access(access, old.width(id), &operands));
        }
        let active = checked(graph, &subject.objects, &access, args[0]);

        let (word, beat) = (words.of(access.object), subject.beat_bytes());
        let (mut start, mut results) = (0, Vec::new());
        while start < access.bytes {
            let (left, align) =
                (access.bytes - start, alignment_of(start, access.align).min(beat.max(word.unwrap_or(0))));
            let bytes = word.map_or(left.min(beat), |word| piece_bytes(access.action, left, align, word));
            let (offset, residue) =
                (graph.plus(access.offset, start.into()), access.residue.plus(start.into()));
            let piece = Access { bytes, align, offset, residue, ..access.clone() };
            let width = if access.action == Action::Store { 0 } else { word.unwrap_or(bytes) * 8 };
            let (routes, offset) = match words.banks[access.object] {
                Some(banks) => banks::routes(graph, banks, &subject.objects[access.object], &piece),
                None => (vec![Route { bank: 0, taken: graph.constant(1, 1) }], piece.offset),
            };
            let mut operands =
                vec![active, address(graph, subject, &Access { offset, ..piece.clone() }, words)];
            operands.extend(args[2..].iter().map(|&data| graph.slice(data, start * 8, bytes * 8)));
            let mut result = None;
            for &Route { bank, taken } in &routes {
                operands[0] = graph.and(active, taken);
                let node = graph.add_access(
                    Access { bank, may_miss: routes.len() > 1, ..piece.clone() },
                    width,
                    &operands,
                );
                result = (width > 0).then(|| result.map_or(node, |others| graph.mux(taken, node, others)));
            }
            if let Some(node) = result {
                let part = part_of_word(graph, &piece, word).unwrap_or_else(|| graph.constant(1, 0));
                results.push(graph.op(Op::Extract { stride: bytes * 8 }, bytes.min(left) * 8, &[node, part]));
            }
            start += bytes;
        }
        (!results.is_empty()).then(|| graph.concat(&results))
    })
}

/// A masked access may start before its buffer, where an unsigned index has wrapped around.
fn near_buffer(graph: &mut Graph, access: &Access) -> Id {
    let end = graph.plus(access.offset, access.bytes.into());
    let end = graph.resize(end, 32);
    let end = graph.resize(end, 64);
    graph.plus(end, u128::from(access.bytes).wrapping_neg())
}

fn part_of_word(graph: &mut Graph, access: &Access, word: Option<u32>) -> Option<Id> {
    let parts = Some(word? / access.bytes).filter(|&parts| parts > 1)?;
    Some(graph.slice(access.offset, access.bytes.ilog2(), parts.ilog2()))
}

fn address(graph: &mut Graph, subject: &Subject, access: &Access, words: &Words) -> Id {
    let (object, shape, word) = (&subject.objects[access.object], &subject.shape, words.of(access.object));
    let word_bits = word.map_or(0, u32::ilog2);
    let mut parts = Vec::from_iter(part_of_word(graph, access, word).filter(|_| access.writes()));
    if object.is_buffer() {
        let (param, bits) = (access.object as u32, subject.board.memory.address_bits);
        let halves = [0, 1].map(|word| graph.add(Kind::Setting(Setting::Word { param, word }), 32, &[]));
        let start = graph.concat(&halves);
        let sum = graph.binary(Op::Add, start, access.offset);
        parts.push(graph.slice(sum, word_bits, bits - word_bits));
        return graph.concat(&parts);
    }
    let index = graph.slice(access.offset, word_bits, index_bits(words.in_bank(access.object, subject)));
    match object.storage {
        Storage::Local if shape.slots > 1 => parts.extend([slot(graph, shape), index]),
        Storage::Private if shape.tickets > 1 => parts.extend([ticket(graph, shape), index]),
        Storage::LocalArgument => parts.push(in_slot(graph, shape, index)),
        _ => parts.push(index),
    }
    graph.concat(&parts)
}
