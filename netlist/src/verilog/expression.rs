//! Operators as Verilog expressions, in which every width is spelled out.

use super::module::{Form, Writer};
use crate::{Bits, Driver, Net, Op, Value};

/// Where a concatenation is broken into lines.
const LINE: usize = 90;

pub(super) fn literal(width: u32, bits: &Bits) -> String {
    match (width, bits.length()) {
        (1, _) => format!("1'b{}", bits.word(0)),
        (_, ..=7) => format!("{width}'d{}", bits.word(0)),
        _ => format!("{width}'h{bits:x}"),
    }
}

/// A concatenation, of parts with the most significant first.
pub(super) fn joined(parts: &[String]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        match lines.last_mut().filter(|line| line.len() + part.len() < LINE) {
            Some(line) => line.extend([", ", part]),
            None => lines.push(part.clone()),
        }
    }
    match &lines[..] {
        [line] => format!("{{{line}}}"),
        _ => format!("{{\n    {}\n}}", lines.join(",\n    ")),
    }
}

impl Writer<'_> {
    /// Some bits of a declared net, which this does not count as read.
    pub fn select(&self, net: Net, low: u32, width: u32) -> String {
        let Form::Declared(name) = &self.forms[net.index()] else { unreachable!("{net} is not declared") };
        match width {
            _ if width == self.body.width(net) => name.clone(),
            1 => format!("{name}[{low}]"),
            _ => format!("{name}[{}:{low}]", low + width - 1),
        }
    }

    pub fn bits(&self, mut net: Net, mut low: u32, width: u32) -> String {
        loop {
            let node = &self.body.nets[net.index()];
            match (&self.forms[net.index()], &node.driver) {
                (Form::Declared(_), _) => {
                    self.read.borrow_mut()[net.index()].push(low..low + width);
                    return self.select(net, low, width);
                }
                (Form::Inlined(text, _), _) if width == node.width => return text.clone(),
                (Form::Spelled, Driver::Op(Op::Const(bits), _)) => {
                    let whole = Value { words: bits.words(), width: node.width };
                    return literal(width, &Op::Slice { low }.fold(width, &[whole]));
                }
                (Form::Spelled, Driver::Op(Op::Slice { low: first }, of)) => {
                    (net, low) = (of[0], first + low)
                }
                _ => unreachable!("bits of {net}, which has no identifier"),
            }
        }
    }

    pub fn whole(&self, net: Net) -> String {
        self.bits(net, 0, self.body.width(net))
    }

    /// In parentheses, unless it binds tighter than any operator or continues a chain of `outer`.
    fn operand(&self, net: Net, outer: &Op) -> String {
        match &self.forms[net.index()] {
            Form::Inlined(_, Op::Concat | Op::Replicate | Op::ZExt | Op::SExt) => self.whole(net),
            Form::Inlined(_, Op::Not) if *outer != Op::Not => self.whole(net),
            Form::Inlined(_, op @ (Op::And | Op::Or | Op::Xor)) if op == outer => self.whole(net),
            Form::Inlined(text, _) => format!("({text})"),
            _ => self.whole(net),
        }
    }

    /// Cut or extended.
    pub fn resized(&self, net: Net, width: u32, signed: bool) -> String {
        let own = self.body.width(net);
        match width.saturating_sub(own) {
            0 => self.bits(net, 0, width),
            more if signed => {
                format!("{{{{{more}{{{}}}}}, {}}}", self.bits(net, own - 1, 1), self.whole(net))
            }
            more => format!("{{{}, {}}}", literal(more, &Bits::default()), self.whole(net)),
        }
    }

    /// `name` is what the result is called, for a wire that it may need first.
    pub fn expression(&mut self, name: &str, width: u32, op: &Op, operands: &[Net]) -> String {
        let at = |index: usize| self.operand(operands[index], op);
        let signed = |index: usize| format!("$signed({})", self.whole(operands[index]));
        let infix = |symbol: &str| format!("{} {symbol} {}", at(0), at(1));
        match *op {
            Op::Const(ref bits) => literal(width, bits),
            Op::Not => {
                match (&self.forms[operands[0].index()], &self.body.nets[operands[0].index()].driver) {
                    (Form::Inlined(..), Driver::Op(Op::Eq, sides)) => {
                        format!(
                            "({} != {})",
                            self.operand(sides[0], &Op::Eq),
                            self.operand(sides[1], &Op::Eq)
                        )
                    }
                    _ => format!("~{}", at(0)),
                }
            }
            Op::And => infix("&"),
            Op::Or => infix("|"),
            Op::Xor => infix("^"),
            Op::Add if self.body.constant(operands[1]).is_some_and(|it| it.count_ones() == width) => {
                format!("{} - {}", at(0), literal(width, &1.into()))
            }
            Op::Add => infix("+"),
            Op::Sub => infix("-"),
            Op::Eq => infix("=="),
            Op::Ult => infix("<"),
            Op::Slt => format!("{} < {}", signed(0), signed(1)),
            Op::Shl => format!("{} << {}", at(0), self.amount(operands[1], width)),
            Op::LShr => format!("{} >> {}", at(0), self.amount(operands[1], width)),
            Op::AShr => format!("{} >>> {}", signed(0), self.amount(operands[1], width)),
            Op::Mul { signed } => {
                let [a, b] = [0, 1].map(|index| self.resized(operands[index], width, signed));
                if signed { format!("$signed({a}) * $signed({b})") } else { format!("{a} * {b}") }
            }
            Op::Mux => format!("{} ? {} : {}", at(0), at(1), at(2)),
            Op::Slice { low } => self.bits(operands[0], low, width),
            Op::Extract { stride } => self.extract(name, width, operands[0], operands[1], stride),
            Op::Concat => joined(&operands.iter().rev().map(|&it| self.whole(it)).collect::<Vec<_>>()),
            Op::Replicate => {
                format!("{{{}{{{}}}}}", width / self.body.width(operands[0]), self.whole(operands[0]))
            }
            Op::ZExt | Op::SExt => self.resized(operands[0], width, *op == Op::SExt),
            Op::Div { .. } | Op::Rem { .. } | Op::LeadingZeros | Op::CountOnes | Op::Float(..) => {
                unreachable!("lowering leaves no {op:?}")
            }
        }
    }

    /// Tools refuse constant shifts past 32 bits, so a wide amount is brought within that.
    fn amount(&self, amount: Net, width: u32) -> String {
        let (own, needed) = (self.body.width(amount), width.ilog2() + 1);
        match self.body.constant(amount) {
            Some(bits) if bits.length() <= needed => bits.word(0).to_string(),
            _ if own < 32 => self.operand(amount, &Op::Shl),
            _ => {
                format!("{{|{}, {}}}", self.bits(amount, needed, own - needed), self.bits(amount, 0, needed))
            }
        }
    }

    fn extract(&mut self, name: &str, width: u32, word: Net, index: Net, stride: u32) -> String {
        let [word_width, index_width] = [word, index].map(|it| self.body.width(it));
        if stride == 0 {
            return self.resized(word, width, false);
        }
        let stride = stride.min(word_width);
        if let Some(index) = self.body.constant(index) {
            let low = if index.length() < 32 { index.word(0) * u64::from(stride) } else { u64::MAX };
            let low = low.min(word_width.into()) as u32;
            let inside = width.min(word_width - low);
            let zeros = (inside < width).then(|| literal(width - inside, &Bits::default()));
            return joined(&Vec::from_iter(
                zeros.into_iter().chain((inside > 0).then(|| self.bits(word, low, inside))),
            ));
        }
        let used = word_width.div_ceil(stride).next_power_of_two().ilog2().clamp(1, index_width);
        // The bits that so many of the index's low bits can choose from.
        let reach = |index_bits: u32| ((1 << index_bits) - 1) * stride + width;
        // A part-select past the end is undefined in Verilog, so the word is padded first.
        let mut window = self.resized(word, reach(used), false);
        if reach(used) != word_width || !matches!(self.forms[word.index()], Form::Declared(_)) {
            window = self.declare(&format!("{name}_padded"), reach(used), &window);
        }
        let part = if width <= stride {
            format!("{window}[{{{}'d0, {}}} * {stride} +: {width}]", 32 - used, self.bits(index, 0, used))
        } else {
            // Parts overlap. Taking the longest step first halves the window each time, and with it the logic.
            let step = |writer: &Self, window: &str, bit: u32| {
                let (select, kept) = (writer.bits(index, bit, 1), reach(bit));
                format!("{select} ? {window}[{} +: {kept}] : {window}[0 +: {kept}]", stride << bit)
            };
            for bit in (1..used).rev() {
                window = self.declare(&format!("{name}_window{bit}"), reach(bit), &step(self, &window, bit));
            }
            step(self, &window, 0)
        };
        match index_width - used {
            0 => part,
            rest => format!("|{} ? {width}'d0 : {part}", self.bits(index, used, rest)),
        }
    }

    /// A wire that is no net's. It is a vector even with one bit, so that bits of it can be selected.
    fn declare(&mut self, hint: &str, width: u32, value: &str) -> String {
        let name = self.namespace.fresh(hint);
        self.line(format!("wire [{}:0] {name} = {value};", width - 1));
        name
    }
}
