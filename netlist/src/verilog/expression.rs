//! Operators as Verilog expressions, in which every width is spelled out.

use super::Module;
use crate::{Bits, Driver, Net, Op, Value};

pub(super) fn literal(width: u32, bits: &Bits) -> String {
    format!("{width}'h{bits:x}")
}

impl Module<'_> {
    pub(super) fn bits(&self, net: Net, low: u32, width: u32) -> String {
        let node = &self.netlist.nets[net.index()];
        match &node.driver {
            Driver::Op(Op::Const(bits), _) => {
                let whole = Value { words: bits.words(), width: node.width };
                literal(width, &Op::Slice { low }.fold(width, &[whole]))
            }
            _ if width == node.width => self.name(net).into(),
            _ if width == 1 => format!("{}[{low}]", self.name(net)),
            _ => format!("{}[{}:{low}]", self.name(net), low + width - 1),
        }
    }

    /// Cut or extended.
    pub(super) fn resized(&self, net: Net, width: u32, signed: bool) -> String {
        let own = self.netlist.width(net);
        match width.saturating_sub(own) {
            0 => self.bits(net, 0, width),
            more if signed => format!("{{{{{more}{{{}}}}}, {}}}", self.bits(net, own - 1, 1), self.name(net)),
            more => format!("{{{more}'h0, {}}}", self.name(net)),
        }
    }

    pub(super) fn expression(&mut self, net: Net, op: &Op, operands: &[Net]) -> String {
        let width = self.netlist.width(net);
        let at = |index: usize| self.name(operands[index]);
        let infix = |symbol: &str| format!("{} {symbol} {}", at(0), at(1));
        match *op {
            Op::Const(ref bits) => literal(width, bits),
            Op::Not => format!("~{}", at(0)),
            Op::And => infix("&"),
            Op::Or => infix("|"),
            Op::Xor => infix("^"),
            Op::Add => infix("+"),
            Op::Sub => infix("-"),
            Op::Eq => infix("=="),
            Op::Ult => infix("<"),
            Op::Slt => format!("$signed({}) < $signed({})", at(0), at(1)),
            Op::Shl => format!("{} << {}", at(0), self.amount(operands[1], width)),
            Op::LShr => format!("{} >> {}", at(0), self.amount(operands[1], width)),
            Op::AShr => format!("$signed({}) >>> {}", at(0), self.amount(operands[1], width)),
            Op::Mul { signed } => {
                let [a, b] = [0, 1].map(|index| self.resized(operands[index], width, signed));
                if signed { format!("$signed({a}) * $signed({b})") } else { format!("{a} * {b}") }
            }
            Op::Mux => format!("{} ? {} : {}", at(0), at(1), at(2)),
            Op::Slice { low } => self.bits(operands[0], low, width),
            Op::Extract { stride } => self.extract(net, operands[0], operands[1], stride),
            Op::Concat => {
                let parts: Vec<_> = (0..operands.len()).rev().map(at).collect();
                let lines: Vec<_> = parts.chunks(8).map(|line| line.join(", ")).collect();
                format!("{{{}}}", lines.join(",\n        "))
            }
            Op::Replicate => format!("{{{}{{{}}}}}", width / self.netlist.width(operands[0]), at(0)),
            Op::ZExt | Op::SExt => self.resized(operands[0], width, *op == Op::SExt),
            Op::Div { .. } | Op::Rem { .. } | Op::LeadingZeros | Op::CountOnes | Op::Float(..) => {
                unreachable!("lowering leaves no {op:?}")
            }
        }
    }

    /// Tools refuse constant shifts past 32 bits, so a wide amount is brought within that.
    fn amount(&self, amount: Net, width: u32) -> String {
        let (own, needed) = (self.netlist.width(amount), width.ilog2() + 1);
        if own < 32 {
            return self.name(amount).into();
        }
        format!("{{|{}, {}}}", self.bits(amount, needed, own - needed), self.bits(amount, 0, needed))
    }

    /// A part-select past the end is undefined in Verilog, so the word is padded first.
    fn extract(&mut self, net: Net, word: Net, index: Net, stride: u32) -> String {
        let [width, word_width, index_width] = [net, word, index].map(|it| self.netlist.width(it));
        if stride == 0 {
            return self.resized(word, width, false);
        }
        let stride = stride.min(word_width);
        let used = word_width.div_ceil(stride).next_power_of_two().ilog2().clamp(1, index_width);
        let padded_width = word_width.max(((1 << used) - 1) * stride + width);
        let padded = super::names::private("padded", 'p', net.index());
        self.line(format!(
            "wire [{}:0] {padded} = {};",
            padded_width - 1,
            self.resized(word, padded_width, false)
        ));
        let part =
            format!("{padded}[{{{}'h0, {}}} * {stride} +: {width}]", 32 - used, self.bits(index, 0, used));
        match index_width - used {
            0 => part,
            rest => format!("|{} ? {width}'h0 : {part}", self.bits(index, used, rest)),
        }
    }
}
