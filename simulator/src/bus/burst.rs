//! A burst: the rules for asking for one, and the address of each beat.

use gatecl_plan::AddressPins;

use super::Fault;
use super::rules::{Breach, breach};
use crate::memory::Memory;

const FIXED: u64 = 0;
const INCR: u64 = 1;
const WRAP: u64 = 2;

#[derive(Clone, Copy)]
pub struct Burst {
    /// Of the next beat.
    pub address: u64,
    pub beats_left: u32,
    pub id: u64,
    /// The first cycle in which its data or its response may come.
    pub due: u64,
    /// The cycles from each of a read's beats to the next, if the bus alone does not set that.
    pub pace: u64,
    beat_bytes: u64,
    /// The bits of the address that move from beat to beat.
    moving: u64,
}

impl Burst {
    #[inline]
    pub fn accept(
        pins: &AddressPins,
        port_bytes: usize,
        write: bool,
        memory: &Memory,
    ) -> Result<Burst, Fault> {
        let (address, beats, beat_bytes) = (pins.addr, pins.len + 1, 1u64 << pins.size);
        let (aligned, bytes) = (address & !(beat_bytes - 1), beats * beat_bytes);
        let channel = if write { "AW" } else { "AR" };
        if beat_bytes > port_bytes as u64 {
            breach(channel, "SIZE", format!("beats of {beat_bytes} bytes do not fit a bus of {port_bytes}"))?
        }
        let (start, size, moving) = match pins.burst {
            INCR if aligned % 4096 + bytes <= 4096 => (aligned, bytes, u64::MAX),
            FIXED if beats <= 16 => (aligned, beat_bytes, 0),
            WRAP if [2, 4, 8, 16].contains(&beats) && address == aligned => {
                (address & !(bytes - 1), bytes, bytes - 1)
            }
            _ => return Err(refusal(channel, pins).into()),
        };
        if let Some(address) = memory.first_forbidden(start, size, write) {
            return Err(Fault::Stray { address, write });
        }
        Ok(Burst { address, beats_left: beats as u32, id: pins.id, due: 0, pace: 0, beat_bytes, moving })
    }

    /// The byte lanes that the next beat uses.
    pub fn lanes(&self, port_bytes: usize) -> std::ops::Range<usize> {
        let lane = |address: u64| address as usize & (port_bytes - 1);
        lane(self.address)..lane(self.address | (self.beat_bytes - 1)) + 1
    }

    pub fn advance(&mut self) {
        let next = (self.address | (self.beat_bytes - 1)) + 1;
        self.address = next & self.moving | self.address & !self.moving;
        self.beats_left -= 1;
    }
}

#[cold]
fn refusal(channel: &str, pins: &AddressPins) -> Breach {
    let (signal, rule) = match pins.burst {
        INCR => ("ADDR", "a burst must not cross a 4 KiB boundary"),
        FIXED => ("LEN", "a fixed burst has 16 beats at most"),
        WRAP if pins.addr.trailing_zeros() < pins.size as u32 => ("ADDR", "a wrapping burst must be aligned"),
        WRAP => ("LEN", "a wrapping burst has 2, 4, 8 or 16 beats"),
        _ => ("BURST", "type 3 is reserved"),
    };
    let (beats, bytes, address) = (pins.len + 1, 1 << pins.size, pins.addr);
    let rule = format!("{rule} (it has {beats} beats of {bytes} bytes from {address:#x})");
    Breach { signal: format!("{channel}{signal}"), rule }
}
