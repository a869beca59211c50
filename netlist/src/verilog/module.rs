//! One module: its ports, declarations and logic. What holds state is in [`super::state`].

use std::cell::RefCell;
use std::ops::Range;

use super::expression::{joined, literal};
use super::names::Namespace;
use super::{CLOCK, Interface, Library};
use crate::hierarchy::naming::NetNames;
use crate::{Driver, Module, Net, Netlist, Op};

/// A longer expression gets a wire of its own, even if it is read once.
const LONGEST_INLINED: usize = 48;

/// How the module's text refers to a net.
#[derive(Clone)]
pub(super) enum Form {
    Declared(String),
    /// A constant, or a slice of another net, which is spelled out at each use.
    Spelled,
    /// An expression that stands where it is read, with its outermost operator.
    Inlined(String, Op),
}

pub(super) struct Writer<'a> {
    pub module: &'a Module,
    pub body: &'a Netlist,
    pub library: &'a Library,
    pub namespace: Namespace,
    pub forms: Vec<Form>,
    /// For each declared net, the bits that the text has read so far.
    pub read: RefCell<Vec<Vec<Range<u32>>>>,
    pub text: String,
}

pub(super) fn range(width: u32) -> String {
    if width == 1 { String::new() } else { format!("[{}:0] ", width - 1) }
}

impl<'a> Writer<'a> {
    /// Writes the first of `modules` that the library lacks.
    pub fn write(modules: &'a [Module], library: &'a Library, name: String) -> (String, Interface) {
        let module = &modules[library.written.len()];
        let (body, is_top) = (&module.body, library.written.len() + 1 == modules.len());
        let mut namespace = Namespace::default();
        namespace.exactly(CLOCK);
        namespace.exactly(&library.top);
        let mut identifier = |name| if is_top { namespace.exactly(name) } else { namespace.fresh(name) };
        let ports: Vec<_> =
            body.inputs.iter().chain(&body.outputs).map(|port| identifier(&port.name)).collect();
        let is_clocked = !(body.registers.is_empty() && body.fifos.is_empty())
            || body
                .rams
                .iter()
                .any(|ram| !ram.writes.is_empty() || ram.reads.iter().any(|it| it.enable.is_some()))
            || module.instances.iter().any(|it| library.written[it.module.index()].is_clocked);

        let (forms, read) = (vec![Form::Spelled; body.nets.len()], vec![Vec::new(); body.nets.len()].into());
        let mut writer = Writer { module, body, library, namespace, forms, read, text: String::new() };
        writer.header(&name, &ports, is_clocked || is_top, is_top);
        writer.nets(NetNames::given(module, modules));
        writer.outputs(&ports[body.inputs.len()..]);
        writer.instances();
        writer.registers();
        body.rams.iter().for_each(|ram| writer.ram(ram));
        writer.mark_unused(is_top && !is_clocked);
        (writer.text + "endmodule\n", Interface { name, is_clocked, ports, identifiers: writer.namespace })
    }

    /// Indents each line of the text.
    pub fn line(&mut self, text: impl AsRef<str>) {
        for line in text.as_ref().lines() {
            self.text.extend([if line.starts_with('`') { "" } else { "    " }, line, "\n"]);
        }
    }

    /// Begins a paragraph.
    pub fn gap(&mut self) {
        if !self.text.ends_with("\n\n") && !self.text.ends_with("\n);\n") {
            self.text.push('\n');
        }
    }

    /// For each net, whether an `always` block assigns it.
    fn clocked_nets(&self) -> Vec<bool> {
        let mut clocked = vec![false; self.body.nets.len()];
        self.initial_values().for_each(|(net, _)| clocked[net.index()] = true);
        clocked
    }

    /// A net takes the name of the first port that shows it.
    fn header(&mut self, name: &str, identifiers: &[String], has_clock: bool, is_top: bool) {
        let (body, clocked) = (self.body, self.clocked_nets());
        let mut ports = Vec::from_iter(has_clock.then(|| ("input  wire", String::new(), CLOCK)));
        for (index, (port, identifier)) in
            body.inputs.iter().chain(&body.outputs).zip(identifiers).enumerate()
        {
            let form = &mut self.forms[port.net.index()];
            let is_first = matches!(form, Form::Spelled) && body.constant(port.net).is_none();
            if is_first {
                *form = Form::Declared(identifier.clone());
            }
            let kind = match index < body.inputs.len() {
                true => "input  wire",
                false if is_first && clocked[port.net.index()] => "output reg ",
                false => "output wire",
            };
            ports.push((kind, range(body.width(port.net)), identifier));
        }
        self.text = format!("\nmodule {name} (\n");
        let column = ports.iter().map(|port| port.1.len()).max().unwrap_or(0);
        for (index, (kind, range, name)) in ports.iter().enumerate() {
            let line =
                format!("{kind} {range:column$}{name}{}", if index + 1 < ports.len() { "," } else { "" });
            if is_top && *name == "interrupt" {
                self.line("// Vitis asks for this name, which some C++ compilers reserve.");
                self.line(format!(
                    "// verilator lint_off SYMRSVDWORD\n{line}\n// verilator lint_on SYMRSVDWORD"
                ));
            } else {
                self.line(line);
            }
        }
        self.text += ");\n";
    }

    /// Declares what primitives and instances drive, and then writes the logic, operands first.
    fn nets(&mut self, given: NetNames) {
        let (body, clocked, may_inline) = (self.body, self.clocked_nets(), self.read_once_and_whole());
        let is_named: Vec<_> = given.0.iter().map(Option::is_some).collect();
        let hints = given.completed(body);
        for (index, node) in body.nets.iter().enumerate() {
            if node.driver == Driver::Outside && matches!(self.forms[index], Form::Spelled) {
                let (kind, name) =
                    (if clocked[index] { "reg " } else { "wire" }, self.namespace.fresh(&hints[index]));
                self.line(format!("{kind} {}{name};", range(node.width)));
                self.forms[index] = Form::Declared(name);
            }
        }
        self.gap();
        for (index, node) in body.nets.iter().enumerate() {
            let Driver::Op(op, operands) = &node.driver else { continue };
            if operands.is_empty() || matches!(op, Op::Slice { .. }) && !is_named[index] {
                continue;
            }
            let expression = self.expression(&hints[index], node.width, op, operands);
            // Inside an unsigned expression, Verilog would make a signed operator unsigned.
            let nests = !matches!(op, Op::AShr | Op::Mul { .. } | Op::Extract { .. });
            if let Form::Declared(port) = &self.forms[index] {
                self.line(format!("assign {port} = {expression};"));
            } else if nests && may_inline[index] && !is_named[index] && expression.len() <= LONGEST_INLINED {
                self.forms[index] = Form::Inlined(expression, op.clone());
            } else {
                let name = self.namespace.fresh(&hints[index]);
                self.line(format!("wire {}{name} = {expression};", range(node.width)));
                self.forms[index] = Form::Declared(name);
            }
        }
    }

    /// For each net, whether an expression can stand for it. Verilog selects bits only of identifiers.
    fn read_once_and_whole(&self) -> Vec<bool> {
        const SELECTED: u32 = 2;
        let body = self.body;
        let mut reads = vec![0u32; body.nets.len()];
        let mut count = |net: Net, times| reads[net.index()] = reads[net.index()].saturating_add(times);
        for node in &body.nets {
            let Driver::Op(op, operands) = &node.driver else { continue };
            for (index, &net) in operands.iter().enumerate() {
                let selects = match op {
                    Op::Slice { .. } | Op::SExt | Op::Extract { .. } | Op::Mul { .. } => true,
                    Op::Shl | Op::LShr | Op::AShr => index == 1 && body.width(net) >= 32,
                    _ => false,
                };
                count(net, if selects { SELECTED } else { 1 });
            }
        }
        for it in &body.registers {
            [it.next, it.enable].into_iter().for_each(|net| count(net, body.width(it.enable)));
            count(it.reset, 1);
        }
        for ram in &body.rams {
            let reads = ram.reads.iter().flat_map(|it| it.enable.into_iter().chain([it.address]));
            let writes = ram.writes.iter().flat_map(|it| [it.address, it.enable, it.data]);
            reads.chain(writes).for_each(|net| count(net, SELECTED));
        }
        for fifo in &body.fifos {
            let fields = fifo.fields.iter().map(|it| it.input);
            fields.chain([fifo.push, fifo.pop, fifo.clear]).for_each(|net| count(net, 1));
        }
        self.module.instances.iter().flat_map(|it| &it.inputs).for_each(|&net| count(net, 1));
        reads.into_iter().map(|reads| reads == 1).collect()
    }

    /// Assigns those that are not a net's own identifier.
    fn outputs(&mut self, identifiers: &[String]) {
        for (port, identifier) in self.body.outputs.iter().zip(identifiers) {
            let value = self.whole(port.net);
            if value != *identifier {
                self.line(format!("assign {identifier} = {value};"));
            }
        }
    }

    /// Linters take a signal with `unused` in its name to mean that its operands are unused on purpose.
    fn mark_unused(&mut self, clock_too: bool) {
        let mut unused = Vec::from_iter(clock_too.then(|| CLOCK.to_owned()));
        for (index, mut ranges) in self.read.borrow().clone().into_iter().enumerate() {
            if matches!(self.forms[index], Form::Declared(_)) {
                let (net, mut low) = (Net(index as u32), 0);
                ranges.push(self.body.width(net)..u32::MAX);
                ranges.sort_unstable_by_key(|it| it.start);
                for Range { start, end } in ranges {
                    unused.extend((low < start).then(|| self.select(net, low, start - low)));
                    low = low.max(end);
                }
            }
        }
        if !unused.is_empty() {
            unused.insert(0, literal(1, &0.into()));
            let name = self.namespace.fresh("unused_bits");
            self.gap();
            self.line(format!("wire {name} = &{};", joined(&unused)));
        }
    }
}
