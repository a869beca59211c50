//! A row of lanes whose addresses lie side by side makes one access, with a mask and one bounds check.

use gatecl_bitstreams::FaultKind;
use gatecl_boards::Memory;
use gatecl_ir::Remark;

use super::{Block, Lane, Want, Widener};
use crate::analysis::{Member, Window};
use crate::bits::alignment_of;
use crate::graph::{Access, Choices, Graph, NodeId, ObjectId, Request, Storage};

/// In bytes: the widest word that a row of lanes gives an array, and the most of it that one lane may have.
const WIDEST_WORD: u32 = 256;
const WIDEST_ELEMENT: u32 = 16;

/// Whether its object takes windows.
pub fn is_wide(graph: &Graph, choices: &Choices, access: &Access) -> bool {
    let chosen = choices.memory(access.object);
    match graph[access.object].is_buffer() {
        true => !chosen.resident && chosen.cache_banks.is_none(),
        false => chosen.wide_words && access.bytes <= WIDEST_ELEMENT,
    }
}

pub fn widest_window(graph: &Graph, choices: &Choices, bus: &Memory, object: ObjectId) -> u32 {
    match graph[object].storage {
        Storage::Buffer { .. } => bus.beat_bytes() as u32,
        // Each slot has words of its own, in both banks.
        Storage::LocalArgument => WIDEST_WORD.min(graph[object].size / (2 * choices.slots)),
        _ => WIDEST_WORD,
    }
}

impl Widener<'_> {
    pub(super) fn window(&mut self, window: &Window) {
        let (old, id) = (self.old, window.members[0].access);
        let widest = widest_window(old, &old.choices, self.bus, old[id].object);
        for columns in window.parts(self.columns, widest) {
            if columns.len() > 1 {
                self.add_part(window, columns);
                continue;
            }
            for member in &window.members {
                let (access, block) =
                    (&old[member.access], Block { columns: columns.clone(), rows: member.rows.clone() });
                let data = access.request.data.map(|it| self.picked(it, access.active, &block));
                let node = self.add_single(member.access, &block, data, None);
                self.define(Want::Value(access.node, block.first()), node);
            }
        }
    }

    fn add_part(&mut self, window: &Window, columns: std::ops::Range<u32>) {
        let (old, first, step) = (self.old, &window.members[0], window.step.unsigned_abs());
        let bytes = window.bytes(columns.len() as u32);
        let grain = window.members.iter().fold(alignment_of(step, step), |grain, it| {
            alignment_of(it.place | old[it.access].bytes | old[it.access].align, grain)
        });
        let block = |member: &Member| Block { columns: columns.clone(), rows: member.rows.clone() };
        let mut by_address: Vec<u32> = columns.clone().collect();
        if window.step < 0 {
            by_address.reverse();
        }
        let (mut mask, mut is_wild) = (self.new.constant(bytes / grain, 0), self.new.constant(1, 0));
        for member in &window.members {
            let access = &old[member.access];
            let lanes = self.mask(access.active, &block(member));
            let own = self.grains(lanes, window.step, grain, bytes / grain);
            for at in (member.place..member.place + access.bytes).step_by(grain as usize) {
                let moved = self.new.shifted_left(own, at / grain, bytes / grain);
                mask = self.new.or(mask, moved);
            }
            let (happens, is_far) = (self.new.any(lanes), self.is_far(access, &block(member), bytes));
            let both = self.new.and(happens, is_far);
            is_wild = self.new.or(is_wild, both);
        }
        let model = &old[first.access];
        let lowest = self.value(model.offset(), Lane { column: by_address[0], row: first.rows.start });
        let address = self.new.plus(lowest, u128::from(first.place).wrapping_neg());
        let active = match window.members.iter().all(|it| self.lanes.ranges.stays_inside(&old[it.access])) {
            true => self.new.any(mask),
            false if model.source.is_checked_later => {
                if old[model.object].is_buffer() {
                    let inside = self.new.grains_inside(model, address, grain, bytes / grain);
                    mask = self.new.and(mask, inside);
                }
                self.new.any(mask)
            }
            false => self.check_window(model, address, mask, grain, is_wild),
        };

        let data = model.request.data.map(|data| {
            let element = |&column: &u32| {
                let value =
                    self.picked(data, model.active, &Block { columns: column..column + 1, ..block(first) });
                self.new.resize(value, step * 8)
            };
            let elements: Vec<NodeId> = by_address.iter().map(element).collect();
            let all = self.new.concat(&elements);
            self.new.resize(all, bytes * 8)
        });
        let request = Request { address, data, expected: None, mask: Some(mask) };
        let mut wide = self.shared(first.access, &block(first));
        if window.members.len() > 1 {
            wide = self.shared(first.access, &Block { rows: 0..self.rows, ..block(first) });
            wide.source = window.members.iter().fold(wide.source, |all, it| all.joined(&old[it.access]));
            wide.source.sides.clear();
            self.new.remarks.insert(Remark::SharedWindow);
        }
        let wide = Access { bytes, align: grain, mask_grain: Some(grain), active, request, ..wide };
        let node = self.new.add_access(wide, if model.writes() { 0 } else { bytes * 8 });
        for member in window.members.iter().filter(|_| !model.writes()) {
            let access = &old[member.access];
            for (at, &column) in (0..).zip(&by_address) {
                let part = self.new.slice(node, (at * step + member.place) * 8, access.bytes * 8);
                self.define(Want::Value(access.node, Lane { column, row: member.rows.start }), part);
            }
        }
        self.new.remarks.insert(Remark::WideAccess);
    }

    /// The lanes' bits, each at the grain where its element starts.
    fn grains(&mut self, lanes: NodeId, step: i32, grain: u32, grains: u32) -> NodeId {
        let (count, graph) = (self.new.width(lanes), &mut self.new);
        if step == grain as i32 {
            return graph.resize(lanes, grains);
        }
        let spaced = |at: u32| {
            let bit = graph.slice(lanes, if step < 0 { count - 1 - at } else { at }, 1);
            graph.resize(bit, step.unsigned_abs() / grain)
        };
        let bits: Vec<NodeId> = (0..count).map(spaced).collect();
        let all = graph.concat(&bits);
        graph.resize(all, grains)
    }

    /// A window knows its offset modulo 2³². This is whether the lanes' own are too large for that to stand for
    /// them. They wrap around once at most, so a lane that is in bounds has an end of its row near it.
    fn is_far(&mut self, access: &Access, block: &Block, bytes: u32) -> NodeId {
        let is_exact = self.lanes.exact_step(access.offset()).is_some();
        let ends =
            [block.columns.start, block.columns.end - 1].into_iter().take(if is_exact { 1 } else { 2 });
        ends.fold(self.new.constant(1, 1), |all, column| {
            let offset = self.value(access.offset(), Lane { column, ..block.first() });
            let lifted = self.new.plus(offset, bytes.into());
            let high = self.new.slice(lifted, 32, 32);
            let is_far = self.new.any(high);
            self.new.and(all, is_far)
        })
    }

    /// Adds the fault for a grain outside the object, and gives the condition for the access.
    fn check_window(
        &mut self,
        model: &Access,
        offset: NodeId,
        mask: NodeId,
        grain: u32,
        is_wild: NodeId,
    ) -> NodeId {
        let (grains, graph) = (self.new.width(mask), &mut self.new);
        let inside = graph.grains_inside(model, offset, grain, grains);
        let outside = graph.and_not(mask, inside);
        let outside = graph.any(outside);
        let fails = graph.or(outside, is_wild);
        let cause = if model.writes() { FaultKind::OutOfBoundsWrite } else { FaultKind::OutOfBoundsRead };
        graph.add_fault(cause, Some(model.object), fails);
        let happens = graph.any(mask);
        graph.and_not(happens, fails)
    }
}
