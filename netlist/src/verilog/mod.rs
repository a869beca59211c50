//! The one Verilog writer: plain Verilog-2005, with a module for each distinct instance and
//! operator body, and one with parameters for each kind of FIFO.

mod expression;
mod instances;
mod module;
mod names;
mod state;

use self::module::Writer;
use self::names::Namespace;
pub use self::names::{is_verilog_keyword, verilog_name};
use crate::primitives::DEEPEST_IN_LUTS;
use crate::{Error, Netlist, Violation};

/// The port that the Verilog has beside the netlist's own.
pub const CLOCK: &str = "ap_clk";

const HEADER: &str = "\
// Written by gatecl. The first module is the top.
// One file holds all of the design's modules, so it cannot be named after each.
// verilator lint_off DECLFILENAME
";
const FOOTER: &str = "// verilator lint_on DECLFILENAME\n";

/// What an instance must know of a module that has been written.
struct Interface {
    name: String,
    is_clocked: bool,
    /// Its inputs' identifiers, and then its outputs'.
    ports: Vec<String>,
    identifiers: Namespace,
}

/// What every module of a design can refer to.
struct Library {
    top: String,
    fifo: String,
    token_fifo: String,
    written: Vec<Interface>,
}

impl Netlist {
    /// The whole design. Its top module is called [`verilog_name`] of the netlist's name, and the
    /// others' names begin with that.
    pub fn to_verilog(&self) -> Result<String, Error> {
        if self.inputs.iter().chain(&self.outputs).any(|port| port.name == CLOCK) {
            return Err(Violation::ClockName.at(format!("port {CLOCK}")));
        }
        let modules = self.lowered_hierarchy()?.modules;
        let mut namespace = Namespace::default();
        let mut names = vec![namespace.exactly(&self.name)];
        let mut name = |kind: &str| namespace.fresh(&format!("{}_{kind}", self.name));
        let (fifo, token_fifo) = (name("fifo"), name("token_fifo"));
        names.extend(modules.iter().rev().skip(1).map(|module| name(&module.body.name)));

        let mut library = Library { top: self.name.clone(), fifo, token_fifo, written: Vec::new() };
        let mut texts = Vec::new();
        for name in names.into_iter().rev() {
            let (text, interface) = Writer::write(&modules, &library, name);
            texts.push(text);
            library.written.push(interface);
        }
        let mut text: String = [HEADER].into_iter().chain(texts.iter().rev().map(|it| &**it)).collect();
        let fifos = || modules.iter().flat_map(|module| &module.body.fifos);
        if fifos().any(|it| !it.fields.is_empty()) {
            let fifo = include_str!("fifo.v").replace("DEEPEST_IN_LUTS", &DEEPEST_IN_LUTS.to_string());
            text += &fifo.replace("MODULE_NAME", &library.fifo);
        }
        if fifos().any(|it| it.fields.is_empty()) {
            text += &include_str!("token_fifo.v").replace("MODULE_NAME", &library.token_fifo);
        }
        Ok(text + FOOTER)
    }
}
