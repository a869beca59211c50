//! The one Verilog writer: plain Verilog-2005, with a module for each distinct operator body.

mod expression;
mod names;
mod state;

pub use self::names::verilog_name;

use self::expression::literal;
use crate::lower::{Hierarchy, Instance};
use crate::{Bits, Driver, Error, Net, Netlist, Op};

/// The port that the Verilog has beside the netlist's own.
pub const CLOCK: &str = "ap_clk";

/// Verilator's remarks on names that C++ also has, on comparisons whose operands turn out to be
/// constant, and on long replications are of no concern in generated code.
const HEADER: &str = "// Written by gatecl.
// verilator lint_off SYMRSVDWORD
// verilator lint_off CMPCONST
// verilator lint_off UNSIGNED
// verilator lint_off WIDTHCONCAT
";

impl Netlist {
    /// The whole design. Its top module is called [`verilog_name`] of the netlist's name.
    pub fn to_verilog(&self) -> Result<String, Error> {
        if self.inputs.iter().chain(&self.outputs).any(|port| port.name == CLOCK) {
            return Err(Error::new(format!("port {CLOCK}"), "this name is kept for the clock"));
        }
        let Hierarchy { top, bodies, instances } = self.hierarchy()?;
        let name = |(index, body): (usize, &Netlist)| {
            names::private(&format!("{}_{}", self.name, body.name), 'o', index)
        };
        let body_names: Vec<_> = bodies.iter().enumerate().map(name).collect();

        let mut module = Module::begin(&top, &names::public(&self.name));
        for (index, instance) in instances.iter().enumerate() {
            module.instance(index, instance, &bodies[instance.body], &body_names[instance.body]);
        }
        let mut text = HEADER.to_owned() + &module.end();
        text.extend(bodies.iter().zip(&body_names).map(|(body, name)| Module::begin(body, name).end()));
        Ok(text)
    }
}

struct Module<'a> {
    netlist: &'a Netlist,
    /// For each net, its identifier, or its literal if it is constant.
    names: Vec<String>,
    text: String,
}

fn range(width: u32) -> String {
    if width == 1 { String::new() } else { format!("[{}:0] ", width - 1) }
}

impl<'a> Module<'a> {
    /// Writes the ports, and declares the nets.
    fn begin(netlist: &'a Netlist, name: &str) -> Self {
        let mut hints = vec![""; netlist.nets.len()];
        netlist.names.iter().rev().for_each(|port| hints[port.net.index()] = &port.name);
        let name_of = |(index, hint): (usize, &&str)| match &netlist.nets[index].driver {
            Driver::Op(Op::Const(bits), _) => literal(netlist.nets[index].width, bits),
            _ => names::private(hint, 'n', index),
        };
        let mut names: Vec<_> = hints.iter().enumerate().map(name_of).collect();
        netlist.inputs.iter().for_each(|port| names[port.net.index()] = names::public(&port.name));

        let mut text = format!("\nmodule {name} (\n    input wire {CLOCK}");
        for (direction, ports) in [("input", &netlist.inputs), ("output", &netlist.outputs)] {
            for port in ports {
                let (range, name) = (range(netlist.width(port.net)), names::public(&port.name));
                text += &format!(",\n    {direction} wire {range}{name}");
            }
        }
        let mut module = Module { netlist, names, text: text + "\n);\n" };
        module.declare();
        module
    }

    fn name(&self, net: Net) -> &str {
        &self.names[net.index()]
    }

    fn line(&mut self, line: String) {
        self.text.extend(["    ", &line, "\n"]);
    }

    fn declare(&mut self) {
        let (netlist, zero) = (self.netlist, Bits::default());
        let mut initial = vec![None; netlist.nets.len()];
        netlist.registers.iter().for_each(|it| initial[it.value.index()] = Some(&it.initial));
        let clocked_reads =
            netlist.rams.iter().flat_map(|ram| &ram.reads).filter(|port| port.enable.is_some());
        clocked_reads.for_each(|port| initial[port.data.index()] = Some(&zero));
        let mut is_input = vec![false; netlist.nets.len()];
        netlist.inputs.iter().for_each(|port| is_input[port.net.index()] = true);

        for (index, node) in netlist.nets.iter().enumerate().filter(|&(index, _)| !is_input[index]) {
            let declared = format!("{}{}", range(node.width), self.names[index]);
            let line = match (&node.driver, initial[index]) {
                (Driver::Op(Op::Const(_), _), _) => continue,
                (Driver::Op(op, operands), _) => {
                    format!("wire {declared} = {};", self.expression(Net(index as u32), op, operands))
                }
                (_, Some(initial)) => format!("reg {declared} = {};", literal(node.width, initial)),
                _ => format!("wire {declared};"),
            };
            self.line(line);
        }
    }

    fn instance(&mut self, index: usize, instance: &Instance, body: &Netlist, body_name: &str) {
        let ports =
            body.inputs.iter().chain(&body.outputs).zip(instance.operands.iter().chain([&instance.result]));
        let connections: String =
            ports.map(|(port, &net)| format!(", .{}({})", port.name, self.name(net))).collect();
        self.line(format!(
            "{body_name} {} (.{CLOCK}({CLOCK}){connections});",
            names::private(&body.name, 'i', index)
        ));
    }

    fn end(mut self) -> String {
        let netlist = self.netlist;
        netlist.registers.iter().for_each(|register| self.register(register));
        netlist.rams.iter().enumerate().for_each(|(index, ram)| self.ram(index, ram));
        for port in &netlist.outputs {
            self.line(format!("assign {} = {};", names::public(&port.name), self.name(port.net)));
        }
        self.text + "endmodule\n"
    }
}
