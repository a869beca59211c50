//! What a design is doing in the present cycle, for a launch that does not end.

use gatecl_netlist::Probe;
use gatecl_plan::Variant;

use crate::bench::Bench;

/// The most units that one message names.
const MAX_UNITS: usize = 24;

pub fn unit_name(probe: &Probe) -> String {
    format!("{} at {}:{}", probe.unit, probe.file, probe.line)
}

/// A channel is in no kernel. It is busy when an item leaves it, and its waits tell how full it is.
pub fn is_channel(probe: &Probe) -> bool {
    probe.kernel.is_empty()
}

/// Says which units wait for what, and logs every named net.
pub fn waits(bench: &mut Bench) -> Option<String> {
    let mut lines = if bench.engine.shows_inside() { units(bench) } else { Vec::new() };
    lines.extend(bench.buses.describe(&mut bench.state));
    (!lines.is_empty()).then(|| lines.join("; "))
}

fn units(bench: &Bench) -> Vec<String> {
    let design = &bench.design;
    let mut shown = bench.state.clone();
    design.interpreter(Variant { observe: true, ..Variant::default() }).step(shown.bytes_mut());
    let shown = shown.bytes();
    let (mut lines, mut busy) = (Vec::new(), Vec::new());
    for (probe, slots) in
        design.netlist.probes.iter().zip(&design.layout.observed_probes).filter(|it| !is_channel(it.0))
    {
        let holds = probe.waits.iter().zip(&slots[1..]).filter(|(_, slot)| slot.number(shown) != 0);
        let causes: Vec<_> = holds.map(|((cause, _), _)| &cause[..]).collect();
        let unit = format!("in `{}`, the {}", probe.kernel, unit_name(probe));
        if !causes.is_empty() {
            lines.push(format!("{unit} waits for {}", causes.join(" and ")));
        } else if slots[0].number(shown) != 0 {
            busy.push(format!("{unit} is busy"));
        }
    }
    lines.append(&mut busy);
    if lines.len() > MAX_UNITS {
        let rest = lines.split_off(MAX_UNITS).len();
        lines.push(format!("{rest} more units wait or are busy"));
    }
    for (slot, it) in &design.layout.observed {
        let name = [design.netlist.path(it.instance), vec![&it.name]].concat().join(".");
        tracing::debug!("cycle {}: {name} = 0x{}", bench.cycle, hexadecimal(slot.bytes(shown)));
    }
    lines
}

fn hexadecimal(bytes: &[u8]) -> String {
    let digits: String = bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect();
    format!("{:0>1}", digits.trim_start_matches('0'))
}
