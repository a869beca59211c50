//! `gatecl devices`.

use std::io::Write;

use anyhow::{Result, ensure};
use gatecl_hal::DeviceKind;

use crate::files::size;

pub fn list() -> Result<()> {
    let opened = gatecl_devices::open();
    for device in &opened.devices {
        let info = device.info();
        let (kind, units) = match info.kind {
            DeviceKind::Accelerator(_) => ("accelerator", String::new()),
            DeviceKind::Cpu(_) => ("cpu", format!("{} threads, ", info.compute_units)),
        };
        let (name, clock, memory) = (&info.name, info.clock_mhz, size(info.memory_bytes));
        writeln!(std::io::stdout(), "{kind:12} {name}: {units}{clock} MHz, {memory}")?;
    }
    ensure!(opened.errors.is_empty(), "not every device that the settings ask for could be opened");
    Ok(())
}
