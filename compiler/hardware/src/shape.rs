//! How many work-items and groups a kernel's hardware holds at once.

use gatecl_bitstreams::LARGEST_GROUP;
use gatecl_boards::BoardSpec;
use gatecl_ir::{Kernel, Op, Query};

use crate::objects::{Object, Storage};

/// A kernel with barriers takes groups of this size whatever the room.
const USUAL_GROUP: u32 = 256;
/// Enough work-items in flight to cover the latency of any pipeline and of memory.
const PLENTY_OF_ITEMS: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Copies of the whole datapath.
    pub lanes: u32,
    /// Written for one work-item, so there is nothing to interleave but the passes of its loops.
    pub task: bool,
    /// Channels show the order of its work-items, so none may overtake another.
    pub ordered: bool,
    /// Groups have memory or barriers, so each in flight needs a slot.
    pub grouped: bool,
    /// Nothing in the kernel can tell its groups apart, so the range is walked row by row.
    pub row_by_row: bool,
    pub required_group: Option<[u32; 3]>,
    /// Groups in flight, at most. A power of two, like the next two.
    pub slots: u32,
    /// The work-items that a barrier holds; 0 without barriers.
    pub capacity: u32,
    /// Copies of `private` memory.
    pub tickets: u32,
}

impl Shape {
    pub fn new(kernel: &Kernel, objects: &[Object], board: &BoardSpec) -> Shape {
        let asks = |wanted: &[Query]| {
            kernel.insts.iter().any(|inst| matches!(inst.op, Op::Query(query, _) if wanted.contains(&query)))
        };
        let bytes_of = |storage| -> u64 {
            objects.iter().filter(|object| object.storage == storage).map(|it| u64::from(it.size)).sum()
        };
        let required_group = kernel.attributes.required_group_size;
        let required_items = required_group.map(|sizes| sizes.iter().product::<u32>());
        let (task, ordered) = (kernel.is_task(), kernel.uses_channels());
        let barriers = !task && kernel.insts.iter().any(|inst| matches!(inst.op, Op::Barrier { .. }));

        let grouped = barriers || bytes_of(Storage::Local) + bytes_of(Storage::LocalArgument) > 0;

        let room = u64::from(board.room.bram) * 4096;
        let copies_within = |most: u32, bytes: u64, share: u64| {
            1 << (room / share / bytes.max(1)).clamp(1, most.into()).ilog2()
        };
        let wanted_slots = required_items.map_or(8, |items| (PLENTY_OF_ITEMS / items).clamp(2, 16));
        let slots = if grouped && !task && !ordered {
            copies_within(wanted_slots, bytes_of(Storage::Local), 6)
        } else {
            1
        };
        let largest = required_items.or(kernel.attributes.max_group_size).unwrap_or(LARGEST_GROUP);
        let capacity = if barriers { (largest.next_power_of_two() * slots).min(LARGEST_GROUP) } else { 0 };
        Shape {
            lanes: kernel.attributes.lanes.unwrap_or(1),
            task,
            ordered,
            grouped,
            row_by_row: !grouped && !ordered && !asks(&[Query::LocalId, Query::GroupId]),
            required_group,
            slots,
            capacity,
            tickets: match bytes_of(Storage::Private) {
                0 => 0,
                _ if barriers => capacity,
                _ if task => 1,
                bytes => copies_within(256, bytes, 6),
            },
        }
    }

    pub fn has_barriers(&self) -> bool {
        self.capacity > 0
    }

    /// With barriers, a work-item's `private` memory follows from its slot and rank instead.
    pub fn hands_out_tickets(&self) -> bool {
        self.tickets > 0 && !self.has_barriers()
    }

    /// The same with half the room at barriers, if that still holds the groups that it must.
    pub fn halved(&self, kernel: &Kernel) -> Option<Shape> {
        let required = self.required_group.map(|sizes| sizes.iter().product());
        let capacity = self.capacity / 2;
        let tickets = self.tickets.min(capacity);
        (capacity >= required.or(kernel.attributes.max_group_size).unwrap_or(USUAL_GROUP)).then_some(Shape {
            capacity,
            tickets,
            slots: self.slots.min(capacity),
            ..*self
        })
    }

    pub fn smallest(&self, kernel: &Kernel) -> Shape {
        std::iter::successors(Some(*self), |shape| shape.halved(kernel)).last().unwrap_or(*self)
    }
}
