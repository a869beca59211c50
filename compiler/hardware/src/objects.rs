//! The memories that a kernel can point into: its pointer arguments, its variables, and then
//! its ends of channels.

use std::collections::BTreeSet;

use gatecl_ir::{Banks, Channel, Kernel, Location, Op, ParamKind, Space};

/// An index among a kernel's objects. That of an argument is the argument's own index.
pub type ObjectId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage<'k> {
    /// A scalar argument, which nothing points to.
    None,
    /// In the board's memory. No other argument touches what an `exclusive` one writes or reads.
    Buffer {
        exclusive: bool,
    },
    /// An argument's bytes, in the kernel's registers.
    Registers,
    Rom(&'k [u8]),
    Local,
    /// A `local` argument, whose size the launch gives.
    LocalArgument,
    Private,
    Channel(End),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct End {
    pub channel: usize,
    pub receives: bool,
}

impl End {
    pub fn of(kernel: &Kernel, op: &Op) -> Option<End> {
        let &Op::Transfer { channel, received, .. } = op else { return None };
        Some(End { channel: kernel.constant(channel)? as usize, receives: received > 0 })
    }
}

#[derive(Clone, Debug)]
pub struct Object<'k> {
    pub name: &'k str,
    pub space: Option<Space>,
    pub storage: Storage<'k>,
    /// For a `local` argument, the most that it can be. 0 for a buffer.
    pub size: u32,
    pub banks: Option<Banks>,
    pub at: Location,
}

impl Object<'_> {
    pub fn is_buffer(&self) -> bool {
        matches!(self.storage, Storage::Buffer { .. })
    }

    pub fn end(&self) -> Option<End> {
        if let Storage::Channel(end) = self.storage { Some(end) } else { None }
    }

    pub fn is_sized_by_launch(&self) -> bool {
        self.is_buffer() || self.storage == Storage::LocalArgument
    }
}

pub fn objects<'k>(kernel: &'k Kernel, channels: &'k [Channel], local_memory_bytes: u32) -> Vec<Object<'k>> {
    let params = kernel.params.iter().map(|param| {
        let (space, storage, size) = match param.kind {
            ParamKind::Scalar(_) => (None, Storage::None, 0),
            ParamKind::Bytes { size, .. } => (Some(Space::Constant), Storage::Registers, size),
            ParamKind::Buffer { space, restrict } => {
                (Some(space), Storage::Buffer { exclusive: restrict || space == Space::Constant }, 0)
            }
            ParamKind::Printf => (Some(Space::Global), Storage::Buffer { exclusive: true }, 0),
            ParamKind::Local => {
                (Some(Space::Local), Storage::LocalArgument, local_memory_bytes.next_power_of_two())
            }
        };
        Object { name: &param.name, space, storage, size, banks: None, at: kernel.at }
    });
    let variables = kernel.variables.iter().map(|variable| Object {
        name: &variable.name,
        space: Some(variable.space),
        storage: match variable.space {
            Space::Private => Storage::Private,
            Space::Local => Storage::Local,
            Space::Constant | Space::Global => Storage::Rom(&variable.contents),
        },
        size: variable.size,
        banks: variable.banks,
        at: variable.at,
    });
    let ends: BTreeSet<End> = kernel.insts.iter().filter_map(|inst| End::of(kernel, &inst.op)).collect();
    let ends = ends.into_iter().map(|end| {
        let Channel { name, item_bytes, at, .. } = &channels[end.channel];
        Object { name, space: None, storage: Storage::Channel(end), size: *item_bytes, banks: None, at: *at }
    });
    params.chain(variables).chain(ends).collect()
}
