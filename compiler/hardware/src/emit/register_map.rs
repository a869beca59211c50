//! Where a kernel's registers are in its window of the control port.

use std::collections::BTreeMap;

use gatecl_bitstreams::{self as manifest, PrintfBuffer};
use gatecl_ir::{Kernel, ParamKind};

use crate::graph::{Graph, Setting};

/// In the first window only, where it is in every design.
pub const HASH: u32 = 0x10;
pub const FAULT: u32 = 0x14;
pub const CYCLES: u32 = 0x18;
pub const STOP: u32 = 0x20;
pub const WAITING: u32 = 0x24;
pub const CONTENDED: u32 = 0x28;
/// In the first window only, in a design with channels.
pub const OCCUPIED: u32 = 0x2c;
const SETTINGS: u32 = 0x30;

pub struct RegisterMap {
    pub offsets: BTreeMap<Setting, u32>,
    pub end: u32,
}

impl RegisterMap {
    /// Gives every setting a register, and writes its offset into the kernel's entry.
    pub fn new(kernel: &Kernel, graph: &Graph, entry: &mut manifest::Kernel) -> RegisterMap {
        let mut map = RegisterMap { offsets: BTreeMap::new(), end: SETTINGS };
        for (index, (param, info)) in graph.objects.keys().zip(&kernel.params).enumerate() {
            let mut words =
                |bytes: u32| map.place((0..bytes.div_ceil(4).max(1)).map(|word| Setting::Word(param, word)));
            match info.kind {
                ParamKind::Scalar(ty) => entry.args[index].offset = Some(words(ty.bytes())),
                ParamKind::Bytes { size, .. } => entry.args[index].offset = Some(words(size)),
                ParamKind::Buffer { .. } => {
                    entry.args[index].offset = Some(words(8));
                    entry.args[index].size_offset = Some(map.place([Setting::Size(param)]));
                    entry.args[index].overlap_offset = Some(map.place([Setting::Overlap(param)]));
                }
                ParamKind::Printf => {
                    let offset = Some(words(8));
                    entry.printf =
                        Some(PrintfBuffer { offset, size_offset: Some(map.place([Setting::Size(param)])) });
                }
                ParamKind::Local => {
                    entry.args[index].offset = Some(map.place([Setting::Size(param)]));
                    entry.args[index].max_size = Some(graph[param].size);
                }
            }
        }
        let mut for_dimensions =
            |setting: fn(u8) -> Setting| (0..3).map(|it| map.place([setting(it)])).collect();
        entry.global_size = for_dimensions(Setting::GlobalSize);
        entry.local_size = for_dimensions(Setting::LocalSize);
        entry.num_groups = for_dimensions(Setting::NumGroups);
        entry.global_offset = for_dimensions(Setting::GlobalOffset);
        entry.work_dim = Some(map.place([Setting::WorkDim]));
        (entry.fault, entry.stop, entry.cycles) = (Some(FAULT), Some(STOP), Some(CYCLES));
        entry.waiting = kernel.uses_channels().then_some(WAITING);
        map
    }

    /// Gives the offset of the first.
    fn place(&mut self, settings: impl IntoIterator<Item = Setting>) -> u32 {
        let first = self.end;
        for setting in settings {
            self.offsets.insert(setting, self.end);
            self.end += 4;
        }
        first
    }
}
