//! The design's ports, which become nets inside the shell.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::take;

use gatecl_netlist::{Circuit, Port, Signal};

use crate::ShellError;

/// Ports go by their names in lower case.
pub struct Socket<'c> {
    pub circuit: &'c Circuit,
    undriven: RefCell<BTreeMap<String, Signal<'c>>>,
    outputs: BTreeMap<String, Signal<'c>>,
}

impl<'c> Socket<'c> {
    /// With `data_bits`, there is one memory port of that width, whose own name is left out: `m_axi_araddr`.
    pub fn new(circuit: &'c Circuit, data_bits: Option<u32>) -> Result<Self, ShellError> {
        let inputs = take(&mut circuit.netlist().inputs);
        let outputs = take(&mut circuit.netlist().outputs);
        let by_name = |ports: Vec<Port>| {
            let mut named = BTreeMap::new();
            for Port { name, net } in ports {
                let (mut key, signal) = (name.to_ascii_lowercase(), circuit.signal(net).named(&name));
                if let Some((_, last)) =
                    key.rsplit_once('_').filter(|_| data_bits.is_some() && key.starts_with("m_axi"))
                {
                    key = format!("m_axi_{last}");
                }
                let is_data = ["m_axi_rdata", "m_axi_wdata"].contains(&&*key);
                if let Some(wanted) = data_bits.filter(|&it| is_data && signal.width() != it) {
                    return Err(ShellError::DataWidth { port: name, bits: signal.width(), wanted });
                }
                if named.insert(key, signal).is_some() {
                    return Err(ShellError::SecondMemoryPort(name));
                }
            }
            Ok(named)
        };
        Ok(Self { circuit, undriven: by_name(inputs)?.into(), outputs: by_name(outputs)? })
    }

    /// An output at this width, or the value that AXI gives it where the design has none.
    pub fn output_or(&self, name: &str, width: u32, usual: u128) -> Signal<'c> {
        self.outputs.get(name).map_or_else(|| self.circuit.constant(width, usual), |it| it.resize(width))
    }

    pub fn width(&self, output: &str) -> u32 {
        self.outputs.get(output).map_or(1, |it| it.width())
    }

    /// Each one's name, and the bits of its data.
    pub fn memory_ports(&self) -> BTreeMap<String, u32> {
        let undriven = self.undriven.borrow();
        let data = undriven.iter().chain(&self.outputs).filter_map(|(name, signal)| {
            let port = name.strip_suffix("_rdata").or(name.strip_suffix("_wdata"))?;
            port.starts_with("m_axi").then(|| (port.to_owned(), signal.width()))
        });
        data.collect()
    }

    pub fn drive(&self, name: &str, signal: Signal<'c>) {
        if let Some(input) = self.undriven.borrow_mut().remove(name) {
            input.drive(signal.resize(input.width()));
        }
    }

    /// Holds the other inputs at zero.
    pub fn close(self) {
        self.undriven.into_inner().into_values().for_each(|input| input.drive(input.like(0)));
    }
}
