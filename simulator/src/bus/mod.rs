//! The other ends of a design's buses. What they drive in a cycle never depends on what the design
//! drives in it, so the design is evaluated once a cycle.

mod bandwidth;
mod burst;
mod control;
mod dram;
mod port;
mod rules;
mod stalls;
mod streams;

use gatecl_boards::Memory as Timing;
use gatecl_hal::{DeviceAddress, Wake};
use gatecl_plan::Interface;

use self::bandwidth::Bandwidth;
pub use self::control::{Control, Transfer};
use self::dram::Dram;
use self::port::Port;
use self::rules::Breach;
pub use self::stalls::Stalls;
pub use self::streams::StreamPorts;
use crate::memory::Memory;
use crate::state::State;

/// Why a bus cannot go on.
pub enum Fault {
    Breach(Breach),
    Stray { address: u64, write: bool },
}

/// What the memory ports share.
struct Shared {
    timing: Timing,
    bandwidth: Bandwidth,
    dram: Option<Dram>,
    stalls: Option<Stalls>,
    bytes_moved: u64,
}

pub struct Buses {
    pub control: Control,
    ports: Vec<Port>,
    pub streams: Option<StreamPorts>,
    shared: Shared,
    /// Until this cycle has passed, there is nothing to do unless the design drives a `VALID`.
    pub idle_until: u64,
}

impl Buses {
    /// With no traffic, and no pin driven.
    pub fn new(interface: &Interface, timing: Timing, state: &mut State) -> Buses {
        let control = Control::new(state.bus(0));
        let ports = (1..).zip(&interface.buses[1..]).map(|(at, bus)| Port::new(bus, state.bus(at))).collect();
        let shared = Shared {
            timing,
            bandwidth: Bandwidth::new(&timing),
            dram: timing.dram.map(Dram::new),
            stalls: None,
            bytes_moved: 0,
        };
        Buses { control, ports, streams: None, shared, idle_until: 0 }
    }

    /// Takes new stalls. Gives whether there is no traffic, and then expects cycle 0 next.
    pub fn restart(&mut self, stalls: Option<Stalls>) -> bool {
        (self.shared.stalls, self.idle_until) = (stalls, 0);
        let is_idle = self.ports.iter().all(Port::is_idle);
        if is_idle {
            self.shared.bandwidth = Bandwidth::new(&self.shared.timing);
            self.ports.iter_mut().for_each(|port| port.last_read = 0);
            self.streams.iter_mut().for_each(|streams| streams.last_item = 0);
        }
        self.shared.dram = self.shared.timing.dram.map(Dram::new);
        is_idle
    }

    pub fn begin(&mut self, transfer: Transfer, state: &mut State) {
        self.control.begin(transfer, state.bus(0), &mut self.shared.stalls);
        self.idle_until = 0;
    }

    /// Takes the handshakes of `cycle`, which the design has just run, and drives the next.
    #[inline]
    pub fn serve(&mut self, cycle: u64, state: &mut State, memory: &mut Memory) -> Result<(), Box<Wake>> {
        let mut idle_until = u64::MAX;
        if self.control.is_active(state.bus(0)) {
            let served = self.control.serve(state.bus(0), &mut self.shared.stalls);
            served.map_err(|breach| Fault::Breach(breach).at("s_axi_control", cycle))?;
            idle_until = 0;
        }
        if let Some(streams) = &mut self.streams {
            streams.serve(cycle, state.bytes_mut(), &mut self.shared.stalls);
            idle_until = 0;
        }
        let count = self.ports.len();
        for (index, port) in self.ports.iter_mut().enumerate() {
            let taken = port.sample(cycle, state.bus(index + 1), memory, &mut self.shared);
            taken.map_err(|fault| fault.at(&port.name, cycle))?;
        }
        let first = if count > 1 { self.first_in_turn() } else { 0 };
        for index in (first..count).chain(0..first) {
            let port = &mut self.ports[index];
            idle_until =
                idle_until.min(port.drive(cycle + 1, state.bus(index + 1), memory, &mut self.shared));
        }
        self.idle_until = idle_until;
        Ok(())
    }

    /// Of the ports with reads under way, the one that has gone longest without a beat.
    fn first_in_turn(&self) -> usize {
        (0..self.ports.len()).min_by_key(|&index| self.ports[index].turn()).unwrap_or(0)
    }

    /// All that the memory ports have moved since the last reset.
    pub fn bytes_moved(&self) -> u64 {
        self.shared.bytes_moved
    }

    pub fn is_writing(&self) -> bool {
        self.ports.iter().any(Port::is_writing)
    }

    /// A line for each port that has traffic under way.
    pub fn describe(&self, state: &mut State) -> Vec<String> {
        (1..).zip(&self.ports).filter_map(|(number, port)| port.describe(state.bus(number))).collect()
    }
}

impl Fault {
    #[cold]
    fn at(self, bus: &str, cycle: u64) -> Box<Wake> {
        Box::new(match self {
            Fault::Stray { address, write } => Wake::Stray { address: DeviceAddress(address), write },
            Fault::Breach(Breach { signal, rule }) => {
                Wake::Stuck(format!("{bus}_{signal} breaks a rule of AXI in cycle {cycle}: {rule}"))
            }
        })
    }
}

impl From<Breach> for Fault {
    fn from(breach: Breach) -> Fault {
        Fault::Breach(breach)
    }
}
