//! Where things are in a kernel's memories: sizes and bounds, banks and words, slots and tickets.

use std::collections::BTreeSet;

use gatecl_bitstreams::FaultKind;
use gatecl_ir::{Banks, Residue};
use gatecl_netlist::Op;

use super::{Access, Graph, Item, Kind, NodeId, ObjectId, Setting, Storage};

impl Graph {
    pub fn setting(&mut self, setting: Setting) -> NodeId {
        self.add(Kind::Setting(setting), 32)
    }

    /// The first `bits` of an argument.
    pub fn argument(&mut self, object: ObjectId, bits: u32) -> NodeId {
        let words: Vec<NodeId> =
            (0..bits.div_ceil(32)).map(|word| self.setting(Setting::Word(object, word))).collect();
        let whole = self.concat(&words);
        self.resize(whole, bits)
    }

    /// Whether both arguments of any pair overlap another in this launch.
    pub fn any_overlap(&mut self, pairs: &BTreeSet<(ObjectId, ObjectId)>) -> NodeId {
        pairs.iter().fold(self.constant(1, 0), |any, &(a, b)| {
            let [a, b] = [a, b].map(|it| self.setting(Setting::Overlap(it)));
            let both = self.and(a, b);
            let both = self.slice(both, 0, 1);
            self.or(any, both)
        })
    }

    /// The bytes that the object has in this launch, in 64 bits.
    pub fn size_of(&mut self, object: ObjectId) -> NodeId {
        if !self[object].is_sized_by_launch() {
            return self.constant(64, self[object].size.into());
        }
        let size = self.setting(Setting::Size(object));
        self.resize(size, 64)
    }

    pub fn is_inside(&mut self, object: ObjectId, offset: NodeId, bytes: u32) -> NodeId {
        let size = self.size_of(object);
        let too_small = self.below(size, bytes.into());
        let short = self.resize(size, 32);
        let past_last = self.plus(short, u128::from(bytes - 1).wrapping_neg());
        let none = self.like(past_last, 0);
        let limit = self.mux(too_small, none, past_last);
        let limit = self.resize(limit, 64);
        self.compare(Op::Ult, offset, limit)
    }

    /// Adds the fault for an access outside its object, and gives the condition for one inside.
    pub fn check_bounds(&mut self, access: &Access) -> NodeId {
        if access.source.is_checked_later && !self[access.object].is_buffer() {
            return access.active;
        }
        // Several that were joined may lie across the end, but not beyond the beat that it is in.
        let is_enough = access.source.is_checked_later && access.bytes <= access.align;
        let inside = self.is_inside(access.object, access.offset(), if is_enough { 1 } else { access.bytes });
        if !access.source.is_checked_later {
            let outside = self.and_not(access.active, inside);
            let cause =
                if access.writes() { FaultKind::OutOfBoundsWrite } else { FaultKind::OutOfBoundsRead };
            self.add_fault(cause, Some(access.object), outside);
        }
        self.and(access.active, inside)
    }

    /// A bit for each of so many grains from `offset` on: whether the access may reach it.
    pub fn grains_inside(&mut self, access: &Access, offset: NodeId, grain: u32, grains: u32) -> NodeId {
        let start = self.near_offset(offset, grains * grain);
        let size = self.size_of(access.object);
        let size = self.plus(size, if access.source.is_checked_later { grain - 1 } else { 0 }.into());
        let [before, until_end] = [self.negate(start), self.binary(Op::Sub, size, start)].map(|bytes| {
            let count = self.slice(bytes, grain.ilog2(), 34 - grain.ilog2());
            self.lowest(count, grains)
        });
        self.and_not(until_end, before)
    }

    /// The offset of an access of so many bytes that may start before its object, where an unsigned index has
    /// wrapped around. It has a sign.
    pub fn near_offset(&mut self, offset: NodeId, bytes: u32) -> NodeId {
        let end = self.plus(offset, bytes.into());
        let end = self.resize(end, 32);
        let end = self.resize(end, 64);
        self.plus(end, u128::from(bytes).wrapping_neg())
    }

    /// What the source promises, or the offset's low bits show.
    pub fn alignment(&self, access: &Access) -> u32 {
        let most = if self[access.object].is_buffer() { 7 } else { 8 };
        access.align.max(1 << self[access.offset()].trailing_zeros.min(most))
    }

    /// Those that one work-item's accesses go to.
    pub fn partitions(&self, object: ObjectId) -> u32 {
        self.choices.memory(object).banks.iter().map(|it| it.count).product()
    }

    /// Each lane has `private` arrays of its own.
    pub fn bank_count(&self, object: ObjectId) -> u32 {
        let is_for_each =
            self[object].storage == Storage::Private && self.header.is_widened && !self.header.task;
        self.partitions(object) * if is_for_each { self.choices.lanes() } else { 1 }
    }

    /// The words of one group's or one work-item's share of a bank.
    pub fn words_in_bank(&self, object: ObjectId) -> u32 {
        let share = |size: u32, &Banks { count, stride }| size.div_ceil(stride * count) * stride;
        let bytes = self.choices.memory(object).banks.iter().rev().fold(self[object].size, share);
        bytes.div_ceil(self[object].word_bytes.unwrap_or(1)).max(1)
    }

    /// The words in each bank of an on-chip object, for all the groups or work-items in flight.
    pub fn bank_depth(&self, object: ObjectId) -> u32 {
        let copies = self.choices.memory(object).private_copies.unwrap_or(1);
        (self.words_in_bank(object) * copies).saturating_mul(match self[object].storage {
            Storage::Local => self.choices.slots,
            Storage::Private => self.choices.tickets.max(1),
            _ => 1,
        })
    }

    /// Which copy of `local` memory the work-item's group has.
    pub fn slot(&mut self) -> NodeId {
        match self.choices.slots {
            1 => self.constant(1, 0),
            slots => self.add(Kind::Item(Item::Slot), slots.ilog2()),
        }
    }

    /// The index in a memory that the groups in flight share out between them.
    ///
    /// The slot's bits go at the top, in reverse. A launch whose groups need more than their share
    /// uses fewer slots, whose high bits are then zero, so the same wiring serves every size.
    pub fn in_slot(&mut self, index: NodeId) -> NodeId {
        let slot = self.slot();
        let width = self.width(index);
        let bits: Vec<NodeId> =
            (0..self.width(slot).min(width)).rev().map(|bit| self.slice(slot, bit, 1)).collect();
        let reversed = self.concat(&bits);
        let share = self.shifted_left(reversed, width - bits.len() as u32, width);
        self.or(index, share)
    }

    /// Which copy of `private` memory the work-item has.
    pub fn ticket(&mut self) -> NodeId {
        let tickets = self.choices.tickets;
        if tickets <= 1 {
            self.constant(1, 0)
        } else if self.choices.has_barriers() {
            let rank = self.add(Kind::Item(Item::Rank), tickets.ilog2());
            self.in_slot(rank)
        } else {
            self.add(Kind::Item(Item::Ticket), tickets.ilog2())
        }
    }
}

impl Access {
    /// The banks that its first byte can be in, in order.
    pub fn possible_banks(&self, splits: &[Banks]) -> Vec<u32> {
        let residue = self.source.residue.unwrap_or(Residue::ANY);
        splits.iter().rev().fold(vec![0], |outer, &Banks { count, stride }| {
            let may_be_in =
                |&digit: &u32| residue.may_be_in(digit * stride..(digit + 1) * stride, count * stride);
            let digits: Vec<u32> = (0..count).filter(may_be_in).collect();
            outer.iter().flat_map(|outer| digits.iter().map(move |digit| outer * count + digit)).collect()
        })
    }
}
