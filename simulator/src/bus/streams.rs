//! The other ends of a design's AXI4-Stream ports.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use gatecl_bitstreams::{FAULT_PORT, IDLE_PORT, StreamSignal};
use gatecl_hal::streams::{StreamEnd, Streams};
use gatecl_plan::{Interface, Slot};

use super::stalls::{Channel, Stalls, may_move};

pub struct StreamPorts {
    pub streams: Arc<Streams>,
    ports: Vec<Port>,
    idle: Slot,
    fault_code: Slot,
    pub rests: bool,
    pub fault: u32,
    /// The cycle after that of the latest item.
    pub last_item: u64,
}

/// Pins go by their places in the state.
struct Port {
    /// The half of the handshake that this end drives, and the design's.
    ours: usize,
    theirs: usize,
    /// Each signal's pin, and its bytes in an item.
    signals: Vec<(usize, Range<usize>)>,
    item: Vec<u8>,
    pauses: Rng,
}

impl StreamPorts {
    /// Fails with the name of a port that the design lacks.
    pub fn new(interface: &Interface, streams: Arc<Streams>) -> Result<StreamPorts, String> {
        let pin = |name: &str, widths: Range<u32>| {
            let found = interface.pins.iter().find(|it| it.name == name && widths.contains(&it.width));
            found.map(|it| Slot { offset: it.offset, width: it.width }).ok_or_else(|| name.to_owned())
        };
        let mut seeds = Rng::with_seed(streams.seed);
        let port = |end: &StreamEnd| {
            let place =
                |signal: &str, bits| pin(&end.stream.port(signal), bits..bits + 1).map(|it| it.offset);
            let signal = |&StreamSignal { ref name, offset, bits, .. }: &StreamSignal| {
                Ok((place(name, bits)?, offset as usize..(offset + bits.div_ceil(8)) as usize))
            };
            let (valid, ready) = (place("tvalid", 1)?, place("tready", 1)?);
            let (ours, theirs) = if end.is_input { (valid, ready) } else { (ready, valid) };
            let signals = end.stream.signals.iter().map(signal).collect::<Result<_, String>>()?;
            Ok(Port { ours, theirs, signals, item: vec![0; end.item_bytes], pauses: seeds.fork() })
        };
        let ports = streams.ends().map(port).collect::<Result<_, String>>()?;
        let (idle, fault_code) = (pin(IDLE_PORT, 1..2)?, pin(FAULT_PORT, 1..33)?);
        Ok(StreamPorts { streams, ports, idle, fault_code, rests: false, fault: 0, last_item: 0 })
    }

    /// An item that was on offer is lost, as those in the design's queues are.
    pub fn reset(&mut self, state: &mut [u8]) {
        self.ports.iter().for_each(|port| state[port.ours] = 0);
        (self.rests, self.fault) = (false, 0);
    }

    /// Takes the handshakes of `cycle`, and drives the next.
    #[inline(never)]
    pub fn serve(&mut self, cycle: u64, state: &mut [u8], stalls: &mut Option<Stalls>) {
        (self.rests, self.fault) = (self.idle.number(state) != 0, self.fault_code.number(state) as u32);
        for (port, end) in self.ports.iter_mut().zip(self.streams.ends()) {
            let (ours, theirs) = (state[port.ours] != 0, state[port.theirs] != 0);
            if ours && theirs {
                (self.rests, self.last_item) = (false, cycle + 1);
                if !end.is_input {
                    for (pin, bytes) in &port.signals {
                        port.item[bytes.clone()].copy_from_slice(&state[*pin..][..bytes.len()]);
                    }
                    end.transfer(&mut port.item);
                }
            } else if ours && end.is_input {
                continue;
            }
            let is_ready = end.is_ready();
            self.rests &= !(is_ready && theirs);
            let channel = if end.is_input { Channel::StreamIn } else { Channel::StreamOut };
            let goes = is_ready && port.pauses.f64() >= end.pauses && may_move(stalls, channel);
            state[port.ours] = goes.into();
            if goes && end.is_input {
                end.transfer(&mut port.item);
                for (pin, bytes) in &port.signals {
                    state[*pin..][..bytes.len()].copy_from_slice(&port.item[bytes.clone()]);
                }
            }
        }
    }
}
