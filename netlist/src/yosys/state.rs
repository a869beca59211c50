//! Yosys's registers and memories.

use super::json::{Bit, Cell, levels, text};
use super::{Read, Reader};
use crate::{Bits, CLOCK, Op, Ram, ReadPort, Register, Signal, WritePort};

/// The bits of each of a memory's ports.
fn by_port<'a>(cell: &'a Cell, name: &str, count: usize) -> impl Iterator<Item = &'a [Bit]> {
    let (bits, size) = (cell.port(name), cell.port(name).len() / count.max(1));
    (0..count).map(move |port| &bits[port * size..][..size])
}

/// Yosys has an enable for each bit. This is one for each of the widest lanes that say the same.
fn lane_enables(enable: &[Bit]) -> Vec<Bit> {
    let uniform = |size: &usize| enable.chunks(*size).all(|lane| lane.iter().all(|&bit| bit == lane[0]));
    let sizes = (1..=enable.len()).rev().filter(|&size| enable.len().is_multiple_of(size));
    enable.iter().copied().step_by(sizes.into_iter().find(uniform).unwrap_or(1)).collect()
}

impl<'c> Reader<'_, 'c> {
    fn check_clock(&self, clock: &[Bit], rising: bool) -> Read<()> {
        if clock.first().copied() != self.clock {
            let name =
                self.module.name_of(clock).map_or("a derived clock".into(), |name| format!("`{name}`"));
            return Err(format!("it is clocked by {name}, and the only clock is the input {CLOCK}"));
        }
        if rising { Ok(()) } else { Err("a falling clock edge is not supported".into()) }
    }

    /// True while the control input is active, if the cell has it.
    fn control(&self, cell: &Cell, name: &str) -> Read<Option<Signal<'c>>> {
        let level = self.word(cell.port(name))?.at(0);
        let active = if cell.flag(&format!("{name}_POLARITY")) { level } else { !level };
        Ok(cell.connections.contains_key(name).then_some(active))
    }

    pub(super) fn register(&self, cell: &Cell) -> Read<()> {
        // Yosys makes a latch of a register that only its asynchronous reset changes.
        let is_latch = cell.kind == "$dlatch";
        if !is_latch {
            self.check_clock(cell.port("CLK"), cell.flag("CLK_POLARITY"))?;
        }
        let (load, loaded) = if is_latch { ("EN", "D") } else { ("ALOAD", "AD") };
        let (circuit, width) = (self.circuit, cell.port("Q").len() as u32);
        if width == 0 {
            return Ok(());
        }
        let (value, never) = (circuit.wire(width), circuit.bit(false));
        // An asynchronous reset or load shows at once, and the register takes it at the next edge.
        let (forced, to) = match self.control(cell, "ARST")? {
            Some(reset) => {
                let bits = levels(text(&cell.parameters, "ARST_VALUE")).take(width as usize).collect();
                (reset, circuit.op(Op::Const(bits), width, &[]))
            }
            None => (self.control(cell, load)?.unwrap_or(never), self.word(cell.port(loaded))?.resize(width)),
        };
        self.word(cell.port("Q"))?.drive(forced.mux(to, value));
        let next = forced.mux(to, self.word(cell.port("D"))?.resize(width)).net;
        let enable = (self.control(cell, "EN")?.unwrap_or(!never) | forced).net;
        let is_set = |bit: &Bit| matches!(bit, Bit::Wire(bit) if self.initially_set.contains(bit));
        let initial = cell.port("Q").iter().map(is_set).collect();
        circuit.netlist().registers.push(Register {
            value: value.net,
            next,
            enable,
            reset: never.net,
            initial,
        });
        Ok(())
    }

    pub(super) fn memory(&self, cell: &Cell) -> Read<()> {
        let (circuit, width, depth) = (self.circuit, cell.number("WIDTH"), cell.number("SIZE"));
        let [reads, writes] = ["RD_PORTS", "WR_PORTS"].map(|name| cell.number(name) as usize);
        let is = |name: &str| text(&cell.parameters, name).contains('1');
        if is("RD_CLK_ENABLE") || is("RD_WIDE_CONTINUATION") || is("WR_WIDE_CONTINUATION") || width == 0 {
            return Err("a memory with ports of this kind is not supported".into());
        }
        let address = |bits| self.address(bits, cell.number("OFFSET") as i32, depth);
        let words = text(&cell.parameters, "INIT").as_bytes().rchunks(width as usize);
        let mut initial: Vec<Bits> =
            words.map(|word| word.iter().rev().map(|&it| it == b'1').collect()).collect();
        initial.truncate(initial.iter().rposition(|word| !word.is_zero()).map_or(0, |last| last + 1));
        let name = text(&cell.parameters, "MEMID").trim_start_matches('\\').into();
        let mut ram = Ram { name, width, depth, initial, reads: Vec::new(), writes: Vec::new() };

        let mut ports = ["WR_CLK", "WR_ADDR", "WR_EN", "WR_DATA"].map(|name| by_port(cell, name, writes));
        let mut rising = levels(text(&cell.parameters, "WR_CLK_POLARITY"));
        while let [Some(clock), Some(at), Some(enable), Some(data)] = ports.each_mut().map(Iterator::next) {
            self.check_clock(clock, rising.next() == Some(true))?;
            let (enable, data) = (self.word(&lane_enables(enable))?.net, self.word(data)?.net);
            ram.writes.push(WritePort { address: address(at)?.net, enable, data });
        }
        let (mut read_ports, mut results) = (Vec::new(), Vec::new());
        for at in by_port(cell, "RD_ADDR", reads) {
            let (at, data) = (address(at)?, circuit.wire(width));
            read_ports.push(ReadPort { address: at.net, enable: None, data: data.net });
            // Every engine must give the same past the end.
            let may_overrun = at.width() > depth.checked_ilog2().unwrap_or(0);
            results.push(if may_overrun {
                at.below(at.like(depth.into())).mux(data, data.like(0))
            } else {
                data
            });
        }
        if reads > 0 {
            let data = self.word(cell.port("RD_DATA"))?;
            data.drive(circuit.concat(&results).resize(data.width()));
        }
        if writes > 2 {
            self.registers_for(&Ram { reads: read_ports, ..ram });
        } else {
            let copies = read_ports.chunks(2).map(|pair| Ram { reads: pair.into(), ..ram.clone() });
            circuit.netlist().rams.extend(copies);
        }
        Ok(())
    }

    /// Counts from the memory's first word, in enough bits that no address outside wraps round into it.
    fn address(&self, bits: &[Bit], first: i32, depth: u32) -> Read<Signal<'c>> {
        // Negative addresses come with 32 bits, and Yosys pads them with zeros to the widest port's.
        let used = bits.iter().rposition(|&bit| bit != Bit::Level('0')).map_or(0, |last| last + 1);
        let address = self.word(&bits[..used])?;
        if first == 0 {
            return Ok(address);
        }
        let reach = (u64::from(first.unsigned_abs()) + u64::from(depth)).ilog2() + 2;
        let width = if first < 0 { 32 } else { reach };
        let wide = address.resize(address.width().max(width));
        Ok(wide - wide.like(i128::from(first) as u128))
    }

    /// A register for each word, where there are more write ports than a RAM has.
    fn registers_for(&self, ram: &Ram) {
        let (circuit, never) = (self.circuit, self.circuit.bit(false));
        let word = |index: u32| {
            let value = circuit.wire(ram.width).named(&format!("{}[{index}]", ram.name));
            let next = ram.writes.iter().fold(value, |old, port| {
                let [address, enable, data] =
                    [port.address, port.enable, port.data].map(|it| circuit.signal(it));
                let chosen = address.resize(address.width().max(32)).is(index.into());
                let size = ram.width / enable.width();
                let lane = |at| {
                    (chosen & enable.at(at)).mux(data.slice(at * size, size), old.slice(at * size, size))
                };
                circuit.concat(&(0..enable.width()).map(lane).collect::<Vec<_>>())
            });
            let initial = ram.initial.get(index as usize).cloned().unwrap_or_default();
            let register = Register {
                value: value.net,
                next: next.net,
                enable: (!never).net,
                reset: never.net,
                initial,
            };
            circuit.netlist().registers.push(register);
            value
        };
        let words: Vec<_> = (0..ram.depth).map(word).collect();
        for port in &ram.reads {
            let address = circuit.signal(port.address);
            let address = address.resize(ram.depth.next_power_of_two().ilog2().max(1));
            let chosen = (0..address.width()).fold(words.clone(), |choices, bit| {
                choices.chunks(2).map(|pair| address.at(bit).mux(pair[pair.len() - 1], pair[0])).collect()
            });
            circuit.signal(port.data).drive(chosen[0]);
        }
    }
}
