//! A PCI card whose hardware is a cocotb simulation. `tests/cards/server.py` has the lines that they exchange.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gatecl_boards::card::{self, dma};
use gatecl_boards::{BoardSpec, Link};

use crate::card::{FIRST_LINE, UIO_IDS};
use crate::config_space::ConfigSpace;
use crate::guest::Guest;
use crate::proxy::Function;

/// Where the memory of an SoC's BAR 2 lies for the design.
const PHYSICAL: u64 = 0x4000_0000;
const POLL_MILLISECONDS: u8 = 5;

/// A VFIO board's BAR 0 is the simulation's. An SoC has the control port, the shell's registers and its memory in one each.
pub struct Remote {
    config: ConfigSpace,
    number: u64,
    server: BufReader<UnixStream>,
    dma_command: Option<u64>,
    is_master: bool,
    /// The interrupt line, and the messages so far: as the simulation has them, and as the guest knows them.
    interrupts: [(bool, u64); 2],
    polled: Instant,
}

impl Remote {
    pub fn new(number: u64, board: &BoardSpec, socket: &Path, has_pin: bool) -> Result<Self> {
        let (mut config, dma_command) = match &board.link {
            Some(Link::Vfio(link)) => {
                let command = link.dma.map(|it| u64::from(it.offset + dma::COMMAND));
                (ConfigSpace::new(link.vendor, link.device, [1 << 20, 0, 0]), command)
            }
            _ => (ConfigSpace::new(UIO_IDS.0, UIO_IDS.1, [card::SHELL_IN_TOP, 4096, 1 << 20]), None),
        };
        if !has_pin {
            config.remove_pin();
        }
        let (server, polled) = (BufReader::new(UnixStream::connect(socket)?), Instant::now());
        Ok(Self {
            config,
            number,
            server,
            dma_command,
            is_master: false,
            interrupts: Default::default(),
            polled,
        })
    }

    fn ask(&mut self, line: String) -> Result<String> {
        let mut answer = String::new();
        self.server.get_mut().write_all(format!("{line}\n").as_bytes())?;
        ensure!(self.server.read_line(&mut answer)? > 0, "the simulation has ended");
        Ok(answer.trim().into())
    }

    fn ask_number(&mut self, line: String) -> Result<u64> {
        Ok(u64::from_str_radix(&self.ask(line)?, 16)?)
    }

    /// The offset of a register, or else an address in memory.
    fn decode(&self, address: u64) -> Result<Result<u64, u64>> {
        Ok(match self.config.decode(address).context("an access outside the BARs")? {
            (2, offset) => Err(PHYSICAL + offset),
            (bar, offset) => Ok(bar as u64 * u64::from(card::SHELL_IN_TOP) + offset),
        })
    }
}

impl Function for Remote {
    fn config(&mut self) -> &mut ConfigSpace {
        &mut self.config
    }

    /// A reset of the function does not reach the logic behind a hard block.
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, address: u64, size: usize) -> Result<u64> {
        match self.decode(address)? {
            Ok(offset) => self.ask_number(format!("read {offset:x}")),
            Err(address) => {
                Ok(self.ask_number(format!("fetch {address:x} {size:x}"))?.swap_bytes() >> (64 - 8 * size))
            }
        }
    }

    fn write(&mut self, address: u64, bytes: &[u8], guest: &mut Guest) -> Result<()> {
        let line = match self.decode(address)? {
            Ok(offset) => {
                if Some(offset) == self.dma_command {
                    let pages = guest.pages(self.number + 1)?;
                    let pages: String =
                        pages.iter().map(|it| format!(" {:x} {:x}", it.bus_address, it.physical)).collect();
                    self.ask(format!("pages{pages}"))?;
                }
                format!("write {offset:x} {:x}", u32::from_le_bytes(bytes.try_into()?))
            }
            Err(address) => format!("store {address:x} {}", crate::xrt::hex(bytes)),
        };
        self.ask(line).map(drop)
    }

    fn hear(&mut self, letter: char) -> Result<()> {
        self.ask(format!("mode {letter}")).map(drop)
    }

    fn patience(&self) -> Option<u8> {
        Some(POLL_MILLISECONDS)
    }

    fn run(&mut self) -> Result<()> {
        if self.polled.elapsed() > Duration::from_millis(POLL_MILLISECONDS.into()) {
            let state = self.ask_number("poll".into())?;
            (self.interrupts[0], self.polled) = ((state & 1 == 1, state >> 1), Instant::now());
        }
        Ok(())
    }

    fn update_interrupt(&mut self, guest: &mut Guest) -> Result<()> {
        if self.dma_command.is_some() && self.is_master != self.config.is_bus_master() {
            self.is_master ^= true;
            self.ask(format!("master {}", u8::from(self.is_master)))?;
        }
        let [(line, messages), known] = self.interrupts;
        if let Some(message) = self.config.message().filter(|_| messages != known.1) {
            guest.signal(message)?;
        }
        let pin = self.config.pin(line) && self.config.read(0x3d, 1) != 0;
        if pin != known.0 {
            guest.set_line(FIRST_LINE + self.number, pin)?;
        }
        self.interrupts[1] = (pin, messages);
        Ok(())
    }
}
