//! A PCI function's configuration space, with 32-bit BARs, MSI and a function-level reset.

const COMMAND: usize = 0x04;
const STATUS: usize = 0x06;
const BARS: usize = 0x10;
const MSI: usize = 0x40;
const ADVANCED_FEATURES: usize = 0x50;
/// A write of 1 resets the function.
pub const RESET: usize = ADVANCED_FEATURES + 4;

pub struct ConfigSpace {
    bytes: [u8; 256],
    writable: [u8; 256],
    bar_sizes: [u32; 3],
}

impl ConfigSpace {
    pub fn new(vendor: u16, device: u16, bar_sizes: [u32; 3]) -> Self {
        let mut space = Self { bytes: [0; 256], writable: [0; 256], bar_sizes };
        // Offset, value, and the bits that can be written.
        for (at, value, writable) in [
            (0x00, u32::from(device) << 16 | u32::from(vendor), 0),
            (COMMAND, 0x0010_0000, 0x0406),
            (0x08, 0x1200_0000, 0),
            (BARS, 0, bar_sizes[0].wrapping_neg()),
            (BARS + 4, 0, bar_sizes[1].wrapping_neg()),
            (BARS + 8, 0, bar_sizes[2].wrapping_neg()),
            (0x34, MSI as u32, 0),
            (0x3c, 0x0100, 0xff),
            (MSI, (ADVANCED_FEATURES as u32) << 8 | 0x05, 0x1_0000),
            (MSI + 4, 0, !3),
            (MSI + 8, 0, 0xffff),
            (ADVANCED_FEATURES, 0x0306_0013, 0),
        ] {
            space.bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
            space.writable[at..at + 4].copy_from_slice(&u32::to_le_bytes(writable));
        }
        space
    }

    pub fn remove_pin(&mut self) {
        self.bytes[0x3d] = 0;
    }

    pub fn clear(&mut self) {
        self.write(0, &[0; 256]);
    }

    pub fn read(&self, at: usize, size: usize) -> u64 {
        (at..at + size).rev().fold(0, |value, at| value << 8 | u64::from(*self.bytes.get(at).unwrap_or(&0)))
    }

    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        for ((byte, mask), new) in self.bytes.iter_mut().zip(self.writable).skip(at).zip(bytes) {
            *byte = *byte & !mask | new & mask;
        }
    }

    /// The BAR that holds an address, and the offset in it.
    pub fn decode(&self, address: u64) -> Option<(usize, u64)> {
        (0..3).find_map(|bar| {
            let offset = address.checked_sub(self.read(BARS + 4 * bar, 4))?;
            (offset < self.bar_sizes[bar].into()).then_some((bar, offset))
        })
    }

    pub fn is_bus_master(&self) -> bool {
        self.bytes[COMMAND] & 4 != 0
    }

    /// Its address and data, once it is enabled.
    pub fn message(&self) -> Option<(u64, u64)> {
        (self.bytes[MSI + 2] & 1 != 0).then(|| (self.read(MSI + 4, 4), self.read(MSI + 8, 2)))
    }

    /// Shows whether the card wants attention, and gives the level of its interrupt pin.
    pub fn pin(&mut self, wanted: bool) -> bool {
        self.bytes[STATUS] = self.bytes[STATUS] & !8 | u8::from(wanted) << 3;
        wanted && self.bytes[COMMAND + 1] & 4 == 0 && self.message().is_none()
    }
}
