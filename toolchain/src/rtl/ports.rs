//! Checks a design's ports against the buses that a board has, and against the manifest.

use gatecl_bitstreams::{ArgKind, Kernel, Key, ManifestError};
use gatecl_netlist::Netlist;
use gatecl_plan::Interface;

/// AXI inputs for which zero is the usual value.
const OPTIONAL_ENDINGS: [&str; 3] = ["USER", "PROT", "CACHE"];

pub struct Ports {
    pub has_interrupt: bool,
    pub warnings: Vec<String>,
}

pub fn check(netlist: &Netlist, kernels: &[Kernel]) -> Result<Ports, ManifestError> {
    let refuse = |cause: String| Key::new("hardware").at("top").error(cause);
    let interface = Interface::of(netlist).map_err(|error| refuse(error.to_string()))?;
    let pin = |name: &str| interface.pins.iter().find(|pin| pin.name.eq_ignore_ascii_case(name));
    let mut warnings = Vec::new();
    for (ports, is_input) in [(&netlist.inputs, true), (&netlist.outputs, false)] {
        for name in ports.iter().map(|port| &port.name).filter(|name| pin(name).is_none()) {
            let upper = name.to_ascii_uppercase();
            if upper.ends_with("TVALID") {
                return Err(refuse(format!(
                    "`{name}` belongs to an AXI4-Stream port, which no board connects"
                )));
            } else if is_input && !OPTIONAL_ENDINGS.iter().any(|ending| upper.ends_with(ending)) {
                warnings.push(format!("nothing drives the input `{name}`, so it is held at zero"));
            }
        }
    }

    let bits = pin("s_axi_control_AWADDR").map_or(0, |pin| pin.width).min(63);
    for (kernel, index) in kernels.iter().zip(0..) {
        let key = Key::new("kernel").at(index);
        let mut registers = Vec::new();
        for (arg, index) in kernel.args.iter().zip(0..) {
            let bytes = match arg.kind() {
                ArgKind::Value => arg.value_size().unwrap_or(4),
                _ => 4,
            };
            registers.extend(arg.offset.map(|offset| (key.at("args").at(index), &*arg.name, offset, bytes)));
            if matches!(arg.kind(), ArgKind::Buffer) && interface.buses.len() == 1 {
                let cause = format!("`{}` is a buffer, and the design has no m_axi port", arg.name);
                return Err(key.at("args").at(index).error(cause));
            }
        }
        for (name, offsets) in [
            ("global_size", &kernel.global_size),
            ("local_size", &kernel.local_size),
            ("num_groups", &kernel.num_groups),
            ("global_offset", &kernel.global_offset),
        ] {
            registers.extend(offsets.iter().map(|&offset| (key.at(name), name, offset, 4)));
        }
        for (key, name, offset, bytes) in registers {
            if u64::from(kernel.base) + u64::from(offset) + u64::from(bytes) > 1 << bits {
                let cause =
                    format!("`{name}` at {offset:#x} is beyond the {bits} address bits of s_axi_control");
                return Err(key.error(cause));
            }
        }
    }
    Ok(Ports { has_interrupt: pin("interrupt").is_some(), warnings })
}
