//! The registers that Vitis gives every kernel, at the start of its window in the control port.

pub const CONTROL: u32 = 0x00;
pub const GLOBAL_INTERRUPT_ENABLE: u32 = 0x04;
pub const INTERRUPT_ENABLE: u32 = 0x08;
pub const INTERRUPT_STATUS: u32 = 0x0c;
