//! A channel whose other end is outside the design: an AXI4-Stream port.

use serde::{Deserialize, Serialize};

use crate::{Channel, DataType, Manifest};

/// The outputs that a design with streams has beside them.
pub const IDLE_PORT: &str = "ap_idle";
/// 0, or 1 more than an index into the `faults` of all autorun kernels, one list after the other.
pub const FAULT_PORT: &str = "fault_code";
/// An autorun kernel that polls counts as waiting once no item has moved for this many cycles, or on a CPU polls.
pub const POLLING_PATIENCE: u32 = 1 << 14;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    /// Its ports are `NAME_tvalid`, `NAME_tready`, and one for each signal.
    pub name: String,
    pub holds: Option<DataType>,
    /// In the order of their offsets.
    pub signals: Vec<StreamSignal>,
}

/// It has the lowest bits of some of an item's bytes. One of a single bit says whether they are not all zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StreamSignal {
    pub name: String,
    pub offset: u32,
    pub bytes: u32,
    pub bits: u32,
}

impl Stream {
    pub const DATA: &str = "tdata";
    /// The fields of an item that are signals of their own.
    pub const SIDEBAND: [&str; 5] = ["tlast", "tkeep", "tuser", "tid", "tdest"];

    pub fn is_name(name: &str) -> bool {
        name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.len() <= 64
            && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
    }

    pub fn port(&self, signal: &str) -> String {
        format!("{}_{signal}", self.name)
    }

    pub(crate) fn is_sound(&self, item_bytes: u32) -> bool {
        let mut free = 0;
        let is_placed = |&StreamSignal { ref name, offset, bytes, bits }: &StreamSignal| {
            let start = std::mem::replace(&mut free, u64::from(offset) + u64::from(bytes));
            (name == Self::DATA || Self::SIDEBAND.contains(&&**name))
                && start <= offset.into()
                && (1..=8 * u64::from(bytes)).contains(&bits.into())
        };
        Self::is_name(&self.name)
            && self.signals.iter().all(is_placed)
            && (1..=item_bytes.into()).contains(&free)
            && self.holds.as_ref().is_none_or(|it| it.check().is_ok_and(|bytes| bytes == item_bytes.into()))
    }

    /// Makes whole items what they are after the port: with no padding, and only the bits that the signals have.
    pub fn narrow(&self, items: &mut [u8], item_bytes: usize) {
        for item in items.chunks_exact_mut(item_bytes) {
            self.holds.iter().for_each(|ty| clear_padding(ty, item));
            let mut free = 0;
            for &StreamSignal { offset, bytes, bits, .. } in &self.signals {
                let (start, end) = (offset as usize, (offset + bytes) as usize);
                item[std::mem::replace(&mut free, end)..start].fill(0);
                if bits == 1 {
                    item[start] = item[start..end].iter().any(|&it| it != 0).into();
                }
                item[start + bits.div_ceil(8) as usize..end].fill(0);
                item[start + (bits as usize - 1) / 8] &= u8::MAX >> (bits.next_multiple_of(8) - bits);
            }
            item[free..].fill(0);
        }
    }
}

fn clear_padding(ty: &DataType, element: &mut [u8]) {
    let is_triple = ty.built_in.as_ref().is_some_and(|it| it.ends_with('3'));
    let mut free =
        if is_triple { element.len() / 4 * 3 } else { element.len() * usize::from(ty.fields.is_empty()) };
    for field in &ty.fields {
        let (start, bytes) = (field.offset.unwrap_or(0) as usize, field.bytes().unwrap_or(1) as usize);
        let end = start + bytes * field.count.unwrap_or(1) as usize;
        element[std::mem::replace(&mut free, end)..start].fill(0);
        element[start..end].chunks_exact_mut(bytes).for_each(|it| clear_padding(field, it));
    }
    element[free..].fill(0);
}

impl Manifest {
    pub fn streams(&self) -> impl Iterator<Item = (&Channel, &Stream)> {
        self.channels.iter().filter_map(|it| Some((it, it.stream.as_ref()?)))
    }

    pub fn has_streams(&self) -> bool {
        self.streams().next().is_some()
    }

    /// A design of autorun kernels and streams alone has none.
    pub fn has_control_port(&self) -> bool {
        !self.kernels.is_empty() || !self.has_streams()
    }
}
