//! The memory, as one AXI4 port of a design sees it. Responses come in order. A read sees memory as
//! its beat is offered, and a write lands as its response is, so a design that does not wait for
//! that response can read the old value, as on a board.

use std::collections::VecDeque;

use gatecl_plan::{AddressPins, Bus, BusPins};

use super::bandwidth::{Bandwidth, Path};
use super::burst::Burst;
use super::dram::{Dram, RESPONSE_CYCLES};
use super::rules::{Watch, WriteBeat, breach};
use super::stalls::{Channel, may_move};
use super::{Fault, Shared};
use crate::memory::Memory;

/// The longest burst, all of whose data may come before its address.
const MAX_EARLY_BEATS: usize = 256;

pub struct Port {
    pub name: String,
    bytes: usize,
    has_wlast: bool,
    ar: Watch<AddressPins>,
    aw: Watch<AddressPins>,
    w: Watch<WriteBeat>,
    reads: VecDeque<Burst>,
    /// The cycle of its last beat of read data.
    pub last_read: u64,
    /// Writes that lack data.
    open: VecDeque<Burst>,
    /// Writes that lack only their response.
    complete: VecDeque<Burst>,
    /// Data that has not landed, with the address of lane 0 for the first `placed` of them.
    beats: VecDeque<(u64, WriteBeat)>,
    placed: usize,
    /// The address of its latest write, whose bank counts for data that comes before its own.
    last_write: u64,
}

impl Port {
    pub fn new(bus: &Bus, pins: &mut BusPins) -> Port {
        (pins.ar.ready, pins.aw.ready, pins.wready, pins.rvalid, pins.bvalid) = (0, 0, 0, 0, 0);
        Port {
            name: bus.name.clone(),
            bytes: bus.data_bytes,
            has_wlast: bus.has_wlast,
            ar: Watch::new("AR"),
            aw: Watch::new("AW"),
            w: Watch::new("W"),
            reads: VecDeque::new(),
            last_read: 0,
            open: VecDeque::new(),
            complete: VecDeque::new(),
            beats: VecDeque::new(),
            placed: 0,
            last_write: 0,
        }
    }

    #[inline]
    pub(super) fn sample(
        &mut self,
        cycle: u64,
        pins: &mut BusPins,
        memory: &Memory,
        shared: &mut Shared,
    ) -> Result<(), Fault> {
        let due = cycle + u64::from(shared.timing.latency);
        if pins.rvalid & pins.rready != 0 {
            pins.rvalid = 0;
            self.reads.pop_front_if(|burst| burst.beats_left == 0);
        }
        if pins.bvalid & pins.bready != 0 {
            pins.bvalid = 0;
            self.complete.pop_front();
        }
        if self.ar.sees(pins.ar.valid, pins.ar.ready, || pins.ar)? {
            let mut burst = Burst::accept(&pins.ar, self.bytes, false, memory)?;
            let served =
                shared.dram.as_mut().map(|it| it.read(cycle, burst.address, burst.beats_left.into()));
            (burst.due, burst.pace) = served.map_or((due, 0), |(wait, each)| (due + wait, each));
            self.reads.push_back(burst);
        }
        if self.aw.sees(pins.aw.valid, pins.aw.ready, || pins.aw)? {
            self.open.push_back(Burst::accept(&pins.aw, self.bytes, true, memory)?);
            self.last_write = pins.aw.addr;
        }
        if self.w.sees(pins.wvalid, pins.wready, || WriteBeat::on(pins))? {
            shared.bandwidth.take(self.write_path(&shared.bandwidth), cycle, self.bytes);
            shared.bytes_moved += self.bytes as u64;
            self.beats.push_back((0, WriteBeat::on(pins)));
        }
        let due = if shared.dram.is_some() { cycle + RESPONSE_CYCLES } else { due };
        if self.placed < self.beats.len() { self.place_beats(cycle, due, &mut shared.dram) } else { Ok(()) }
    }

    fn write_path(&self, bandwidth: &Bandwidth) -> Path {
        bandwidth.path(self.open.front().map_or(self.last_write, |it| it.address), true)
    }

    /// Matches data with addresses, either of which may come first.
    fn place_beats(&mut self, cycle: u64, due: u64, dram: &mut Option<Dram>) -> Result<(), Fault> {
        while let (Some(burst), Some((address, beat))) =
            (self.open.front_mut(), self.beats.get_mut(self.placed))
        {
            let (lanes, is_last) = (burst.lanes(self.bytes), burst.beats_left == 1);
            if self.has_wlast && beat.last != is_last {
                let rule = format!("it marks a burst's last beat alone, and {} are left", burst.beats_left);
                breach("W", "LAST", rule)?
            }
            if beat.strobe & !(u128::MAX >> (128 - lanes.len()) << lanes.start) != 0 {
                let rule =
                    format!("{:#x} is outside the lanes of the beat at {:#x}", beat.strobe, burst.address);
                breach("W", "STRB", rule)?
            }
            (*address, beat.last) = (burst.address - lanes.start as u64, is_last);
            let part = (beat.strobe != 0, (beat.strobe.count_ones() as usize) < self.bytes);
            dram.iter_mut().for_each(|it| it.write(cycle, *address, part, is_last));
            self.placed += 1;
            burst.advance();
            burst.due = due;
            self.complete.extend(self.open.pop_front_if(|_| is_last));
        }
        Ok(())
    }

    /// Sets the pins for `cycle`. Gives the next cycle that needs serving though the design is quiet.
    #[inline]
    pub(super) fn drive(
        &mut self,
        cycle: u64,
        pins: &mut BusPins,
        memory: &mut Memory,
        shared: &mut Shared,
    ) -> u64 {
        let Shared { timing, bandwidth, dram, stalls, bytes_moved } = shared;
        // Before a read takes the bank, so that neither starves the other.
        let may_write = bandwidth.is_free(self.write_path(bandwidth), cycle);
        if pins.rvalid == 0
            && let Some(burst) = self.reads.front_mut().filter(|burst| burst.due <= cycle)
            && bandwidth.is_free(bandwidth.path(burst.address, false), cycle)
            && may_move(stalls, Channel::ReadData)
        {
            bandwidth.take(bandwidth.path(burst.address, false), cycle, self.bytes);
            *bytes_moved += self.bytes as u64;
            burst.due += burst.pace;
            memory.read(burst.address & !(self.bytes as u64 - 1), &mut pins.rdata[..self.bytes]);
            burst.advance();
            (pins.rvalid, pins.rlast, pins.rid) = (1, (burst.beats_left == 0).into(), burst.id);
            self.last_read = cycle;
        }
        if pins.bvalid == 0
            && let Some(burst) = self.complete.front().filter(|burst| burst.due <= cycle)
            && may_move(stalls, Channel::WriteResponse)
        {
            (pins.bvalid, pins.bid) = (1, burst.id);
            self.land_burst(memory);
        }
        let limit = timing.bursts_in_flight as usize;
        let [takes_reads, takes_writes] = dram.as_ref().map_or([true; 2], |it| it.takes(cycle));
        let ar = self.reads.len() < limit && takes_reads && may_move(stalls, Channel::ReadAddress);
        let aw = self.open.len() + self.complete.len() < limit && may_move(stalls, Channel::WriteAddress);
        let w = self.beats.len() - self.placed < MAX_EARLY_BEATS
            && may_write
            && takes_writes
            && may_move(stalls, Channel::WriteData);
        (pins.ar.ready, pins.aw.ready, pins.wready) = (ar.into(), aw.into(), w.into());
        let waiting = self.ar.is_waiting() || self.aw.is_waiting() || self.w.is_waiting();
        if waiting || !w || !takes_reads || stalls.is_some() || pins.rvalid | pins.bvalid != 0 {
            return cycle;
        }
        let before = |burst: Option<&Burst>| burst.map_or(u64::MAX, |burst| burst.due - 1);
        before(self.reads.front()).min(before(self.complete.front()))
    }

    fn land_burst(&mut self, memory: &mut Memory) {
        while let Some((address, beat)) = self.beats.front() {
            let mut strobe = beat.strobe;
            while strobe != 0 {
                let start = strobe.trailing_zeros();
                let end = start + (strobe >> start).trailing_ones();
                memory.write(address + u64::from(start), &beat.data[start as usize..end as usize]);
                strobe &= u128::MAX.unbounded_shl(end);
            }
            let last = beat.last;
            self.beats.pop_front();
            self.placed -= 1;
            if last {
                break;
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.reads.is_empty() && self.open.is_empty() && self.complete.is_empty() && self.beats.is_empty()
    }

    /// The port with the lowest reads first.
    pub fn turn(&self) -> u64 {
        if self.reads.is_empty() { u64::MAX } else { self.last_read }
    }

    /// Whether it holds a whole write that has not landed.
    pub fn is_writing(&self) -> bool {
        self.beats.iter().take(self.placed).any(|(_, beat)| beat.last)
    }

    pub fn describe(&self, pins: &BusPins) -> Option<String> {
        let waits = [
            (pins.rvalid > pins.rready, "read data waits for RREADY"),
            (pins.bvalid > pins.bready, "a write response waits for BREADY"),
            (!self.open.is_empty(), "a write burst waits for its data"),
            (self.placed < self.beats.len(), "write data waits for its address"),
        ];
        let waits: Vec<_> = waits.iter().filter(|(holds, _)| *holds).map(|&(_, text)| text).collect();
        (!waits.is_empty()).then(|| format!("on {}, {}", self.name, waits.join(" and ")))
    }
}
