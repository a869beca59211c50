//! The guest as a card sees it: memory behind Intel's IOMMU, and interrupts.
//!
//! QEMU gives a device in another process neither, so this follows the tables that the guest's
//! kernel has written, as the IOMMU would, and raises interrupts through QEMU's test protocol.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, ensure};

const ROOT_TABLE_REGISTER: u64 = 0xfed9_0020;
const INTERRUPT_TABLE_REGISTER: u64 = 0xfed9_00b8;
const FRAME: u64 = 0x000f_ffff_ffff_f000;
pub const PAGE: u64 = 4096;

pub struct Guest {
    pub memory: File,
    pub qtest: BufReader<UnixStream>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Page {
    pub bus_address: u64,
    pub physical: u64,
    pub writable: bool,
}

impl Guest {
    fn ask(&mut self, command: &str) -> Result<String> {
        let mut answer = String::new();
        self.qtest.get_mut().write_all(format!("{command}\n").as_bytes())?;
        self.qtest.read_line(&mut answer)?;
        Ok(answer.strip_prefix("OK").with_context(|| format!("{command}: {answer}"))?.trim().into())
    }

    fn table_register(&mut self, address: u64) -> Result<u64> {
        Ok(u64::from_str_radix(self.ask(&format!("readq {address:#x}"))?.trim_start_matches("0x"), 16)?
            & FRAME)
    }

    fn words<const N: usize>(&self, address: u64) -> Result<[u64; N]> {
        let mut bytes = [[0; 8]; N];
        self.memory.read_exact_at(bytes.as_flattened_mut(), address)?;
        Ok(bytes.map(u64::from_le_bytes))
    }

    /// All that the only function on a bus may reach.
    pub fn pages(&mut self, bus: u64) -> Result<Vec<Page>> {
        let root_table = self.table_register(ROOT_TABLE_REGISTER)?;
        let ([root], mut pages) = (self.words(root_table + 16 * bus)?, Vec::new());
        let [low, high] = self.words(root & FRAME)?;
        ensure!(root & 1 == 1 && low & 0b1101 == 1, "the IOMMU does not translate for bus {bus}");
        let everything = Page { bus_address: 0, physical: low & FRAME, writable: true };
        self.walk(everything, (high & 7) + 1, &mut pages).map(|()| pages)
    }

    fn walk(&self, table: Page, level: u64, pages: &mut Vec<Page>) -> Result<()> {
        let span = PAGE << (9 * level);
        for (index, entry) in
            (0..).zip(self.words::<512>(table.physical)?).filter(|(_, entry)| entry & 1 != 0)
        {
            let (bus_address, physical) = (table.bus_address + index * span, entry & FRAME);
            let page = Page { bus_address, physical, writable: table.writable && entry & 2 != 0 };
            if level == 0 || entry & 0x80 != 0 {
                let part = |at| Page { bus_address: bus_address + at, physical: physical + at, ..page };
                pages.extend((0..span).step_by(PAGE as usize).map(part));
            } else {
                self.walk(page, level - 1, pages)?;
            }
        }
        Ok(())
    }

    /// Remaps an MSI, and writes it to the processor.
    pub fn signal(&mut self, (address, data): (u64, u64)) -> Result<()> {
        ensure!(address & 0x10 != 0, "the guest does not remap interrupts");
        let handle = (address >> 5 & 0x7fff | (address & 4) << 13) + if address & 8 != 0 { data } else { 0 };
        let table = self.table_register(INTERRUPT_TABLE_REGISTER)?;
        let [entry] = self.words(table + 16 * handle)?;
        let (to, vector) = (0xfee0_0000 | (entry >> 40 & 0xff) << 12 | entry & 0b1100, entry >> 16 & 0xff);
        if entry & 1 == 1 {
            self.ask(&format!("writel {to:#x} {:#x}", (entry >> 5 & 7) << 8 | vector))?;
        }
        Ok(())
    }

    pub fn set_line(&mut self, line: u64, level: bool) -> Result<()> {
        self.ask(&format!("set_irq_in /machine/q35/ioapic unnamed-gpio-in {line} {}", u8::from(level)))
            .map(drop)
    }
}
