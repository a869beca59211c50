//! Gives each node only the bits that can be other than its sign, and that something reads.
//! What nothing reads goes.

mod constants;

use gatecl_netlist::{FloatOp, Op};
use smallvec::{SmallVec, smallvec};

use crate::graph::{Graph, Id, Kind, Ranges, Rebuild};

pub fn narrow(graph: &Graph) -> Graph {
    let mut narrower = Narrower { graph, ranges: Ranges::new(graph), read: vec![0; graph.nodes.len()] };
    narrower.find_read_bits();
    Rebuild::run(graph, |pass, id| narrower.rebuild(pass, id))
}

struct Narrower<'g> {
    graph: &'g Graph,
    ranges: Ranges<'g>,
    /// How many of each node's low bits are read.
    read: Vec<u32>,
}

impl Narrower<'_> {
    fn width(&self, id: Id) -> u32 {
        self.read[id.index()].min(self.ranges.bits(id))
    }

    fn find_read_bits(&mut self) {
        let (graph, nexts) = (self.graph, self.graph.nexts());
        let mut pending: Vec<Id> = graph.ids().filter(|&id| graph[id].has_effect()).collect();
        while let Some(id) = pending.pop() {
            let mut reads: SmallVec<[_; 4]> =
                graph[id].args.iter().copied().zip(self.operand_widths(id)).collect();
            reads.extend(nexts.get(&id).map(|&next| (graph[next].args[1], self.width(id))));
            for (arg, width) in reads {
                if width > self.read[arg.index()] {
                    self.read[arg.index()] = width;
                    pending.push(arg);
                }
            }
        }
    }

    /// Whether the node treats its operands as signed, now that their ranges are known.
    fn is_signed(&self, id: Id) -> bool {
        self.graph[id].args.iter().any(|&arg| self.ranges.may_be_negative(arg))
    }

    /// The width at which the narrowed node takes each operand; 0 for one that it does not need.
    fn operand_widths(&self, id: Id) -> SmallVec<[u32; 3]> {
        let (node, width, ranges) = (&self.graph[id], self.width(id), &self.ranges);
        let args = &node.args[..];
        let whole = |at: usize| self.graph.width(args[at]);
        let unsigned = |at: usize| ranges.unsigned_bits(args[at]);
        let signed = |at: usize| ranges.signed_bits(args[at]);
        let as_they_are = || (0..args.len()).map(whole).collect();
        let op = match &node.kind {
            Kind::Op(_) if ranges.constant(id).is_some() => return SmallVec::new(),
            Kind::Op(op) => op,
            Kind::Phi => return smallvec![width, 1],
            _ => return as_they_are(),
        };
        let exact = |at: usize| if self.is_signed(id) { signed(at) } else { unsigned(at) };
        match *op {
            Op::Not | Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub => smallvec![width; args.len()],
            Op::Mux => smallvec![1, width, width],
            Op::Mul { .. } => smallvec![exact(0).min(width), exact(1).min(width)],
            Op::Div { signed: false } | Op::Rem { signed: false } => {
                smallvec![unsigned(0).max(unsigned(1)); 2]
            }
            Op::Div { .. } | Op::Rem { .. } if self.is_signed(id) => {
                smallvec![(signed(0) + 1).max(signed(1)).min(whole(0)); 2]
            }
            Op::Div { .. } | Op::Rem { .. } | Op::Eq | Op::Ult | Op::Slt => {
                smallvec![exact(0).max(exact(1)); 2]
            }
            Op::Shl => match self.graph.amount(args[1]) {
                Some(by) => smallvec![width.saturating_sub(by)],
                None => smallvec![width, unsigned(1)],
            },
            Op::LShr | Op::AShr => match self.graph.amount(args[1]) {
                Some(by) => smallvec![(width + by).min(whole(0))],
                None => smallvec![if *op == Op::LShr { unsigned(0) } else { signed(0) }, unsigned(1)],
            },
            Op::Slice { low } => smallvec![low + width],
            Op::ZExt | Op::SExt => smallvec![width.min(whole(0))],
            Op::Concat => {
                let mut left = width;
                let take = |at: usize| {
                    let taken = left.min(whole(at));
                    left -= taken;
                    taken
                };
                (0..args.len()).map(take).collect()
            }
            Op::Extract { .. } => smallvec![whole(0), unsigned(1)],
            Op::Float(FloatOp::FromInt { signed: true }, _) => smallvec![signed(0).max(2)],
            Op::Float(FloatOp::FromInt { .. }, _) => smallvec![unsigned(0)],
            _ => as_they_are(),
        }
    }

    fn operand(&self, pass: &mut Rebuild, arg: Id, width: u32) -> Id {
        pass.new.extend(pass.get(arg), width, self.ranges.may_be_negative(arg))
    }

    fn rebuild(&self, pass: &mut Rebuild, id: Id) -> Option<Id> {
        let (node, width) = (&self.graph[id], self.width(id));
        if node.kind == Kind::Next(1) {
            let width = Some(self.width(node.args[0])).filter(|&width| width > 0)?;
            let args = [pass.get(node.args[0]), self.operand(pass, node.args[1], width)];
            return Some(pass.copy_with(id, 0, &args));
        }
        if width == 0 && !node.has_effect() {
            return None;
        }
        if node.kind == Kind::Phi {
            // Its first value is cut to size before the loop.
            pass.new.scope = self.graph.scopes[node.scope].parent.expect("a phi is in a loop");
            let args = [self.operand(pass, node.args[0], width), pass.get(node.args[1])];
            pass.new.scope = node.scope;
            return Some(pass.copy_with(id, width, &args));
        }
        let wanted = node.args.iter().zip(self.operand_widths(id)).filter(|it| it.1 > 0);
        let args: Vec<Id> = wanted.map(|(&arg, width)| self.operand(pass, arg, width)).collect();
        let op = match &node.kind {
            Kind::Op(op) => op.clone(),
            Kind::Item(_) => return Some(pass.copy_with(id, width, &args)),
            _ => return Some(pass.copy_with(id, node.width, &args)),
        };
        let graph = &mut pass.new;
        if let Some(value) = self.ranges.constant(id) {
            let known = graph.constant(width.min(128), value as u128);
            return Some(graph.extend(known, width, value < 0));
        }
        let (signed, amount) = (self.is_signed(id), node.args.get(1).and_then(|&arg| self.graph.amount(arg)));
        let result = match (&op, amount) {
            (Op::Mul { .. }, _) => constants::multiply(graph, args[0], args[1], width, signed),
            (&Op::Div { signed: asked } | &Op::Rem { signed: asked }, _) => {
                let remainder = matches!(op, Op::Rem { .. });
                constants::divide(graph, args[0], args[1], asked && signed, remainder)
            }
            (Op::Slt, _) if !signed => graph.compare(Op::Ult, args[0], args[1]),
            (Op::Shl, Some(by)) => match args.first() {
                Some(&kept) => graph.shifted_left(kept, by, width),
                None => graph.constant(width, 0),
            },
            (Op::LShr | Op::AShr, Some(by)) => {
                let low = by.min(graph.width(args[0]) - 1);
                graph.slice(args[0], low, graph.width(args[0]) - low)
            }
            (Op::LShr | Op::AShr, None) => graph.binary(op.clone(), args[0], args[1]),
            (Op::ZExt | Op::SExt, _) => args[0],
            (Op::Const(_), _) => graph.add(node.kind.clone(), node.width, &[]),
            (Op::Float(..) | Op::LeadingZeros | Op::CountOnes | Op::Replicate, _) => {
                graph.op(op.clone(), node.width, &args)
            }
            _ => graph.op(op.clone(), width, &args),
        };
        let keeps_sign = match op {
            Op::AShr | Op::SExt => true,
            Op::Div { signed: asked } | Op::Rem { signed: asked } => asked && signed,
            _ => false,
        };
        Some(graph.extend(result, width, keeps_sign))
    }
}
