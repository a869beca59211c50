//! The memories that a kernel can point into: its pointer arguments, then its variables.

use gatecl_ir::{Kernel, Location, ParamKind, Space};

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
}

#[derive(Clone, Debug)]
pub struct Object<'k> {
    pub name: &'k str,
    pub space: Option<Space>,
    pub storage: Storage<'k>,
    /// For a `local` argument, the most that it can be. 0 for a buffer.
    pub size: u32,
    pub at: Location,
}

impl Object<'_> {
    pub fn is_buffer(&self) -> bool {
        matches!(self.storage, Storage::Buffer { .. })
    }

    pub fn is_sized_by_launch(&self) -> bool {
        self.is_buffer() || self.storage == Storage::LocalArgument
    }
}

pub fn objects(kernel: &Kernel, local_memory_bytes: u32) -> Vec<Object<'_>> {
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
        Object { name: &param.name, space, storage, size, at: kernel.at }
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
        at: variable.at,
    });
    params.chain(variables).collect()
}
