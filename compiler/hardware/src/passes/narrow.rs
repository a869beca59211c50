//! Gives each node only the bits that can be other than its sign, and that something reads.
//! What nothing reads goes.

use cranelift_entity::SecondaryMap;
use gatecl_boards::BoardSpec;
use gatecl_netlist::{FloatOp, Op};
use smallvec::{SmallVec, smallvec};

use crate::analysis::Ranges;
use crate::graph::{Graph, Kind, NodeId, Rebuild};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    graph.accesses.values_mut().for_each(|access| access.offset = None);
    let mut narrower = Narrower { graph, ranges: Ranges::new(graph), read: SecondaryMap::new() };
    narrower.find_read_bits();
    *graph = Rebuild::run(graph, |pass, id| narrower.rebuild(pass, id));
}

struct Narrower<'g> {
    graph: &'g Graph,
    ranges: Ranges<'g>,
    /// How many of each node's low bits are read.
    read: SecondaryMap<NodeId, u32>,
}

impl Narrower<'_> {
    fn width(&self, id: NodeId) -> u32 {
        self.read[id].min(self.ranges.bits(id))
    }

    fn find_read_bits(&mut self) {
        let (graph, nexts) = (self.graph, self.graph.nexts());
        let mut pending: Vec<NodeId> = graph.ids().filter(|&id| graph[id].kind.has_effect()).collect();
        while let Some(id) = pending.pop() {
            let mut reads: SmallVec<[_; 4]> =
                graph.operands(id).into_iter().zip(self.operand_widths(id)).collect();
            reads.extend(nexts.get(&id).map(|&(_, value)| (value, self.width(id))));
            for (arg, width) in reads {
                if width > self.read[arg] {
                    self.read[arg] = width;
                    pending.push(arg);
                }
            }
        }
    }

    /// Whether the node treats its operands as signed, now that their ranges are known.
    fn is_signed(&self, id: NodeId) -> bool {
        self.graph.operands(id).iter().any(|&arg| self.ranges.may_be_negative(arg))
    }

    /// The width at which the narrowed node takes each operand; 0 for one that it does not need.
    fn operand_widths(&self, id: NodeId) -> SmallVec<[u32; 3]> {
        let (node, width, ranges) = (&self.graph[id], self.width(id), &self.ranges);
        let args = self.graph.operands(id);
        let whole = |at: usize| self.graph.width(args[at]);
        let unsigned = |at: usize| ranges.unsigned_bits(args[at]);
        let signed = |at: usize| ranges.signed_bits(args[at]);
        let as_they_are = || (0..args.len()).map(whole).collect();
        let op = match &node.kind {
            Kind::Op { .. } if ranges.constant(id).is_some() => return SmallVec::new(),
            Kind::Op { op, .. } => op,
            Kind::Phi { .. } => return smallvec![width, 1],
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

    fn operand(&self, pass: &mut Rebuild, arg: NodeId, width: u32) -> NodeId {
        pass.new.extend(pass.get(arg), width, self.ranges.may_be_negative(arg))
    }

    fn rebuild(&self, pass: &mut Rebuild, id: NodeId) -> Option<NodeId> {
        let node = &self.graph[id];
        let width = self.width(id);
        let mut whole = |it: NodeId| self.operand(pass, it, self.graph.width(it));
        let kind = match node.kind {
            Kind::Next { phi, value, distance } => {
                let width = Some(self.width(phi)).filter(|&width| width > 0)?;
                Kind::Next { phi: pass.get(phi), value: self.operand(pass, value, width), distance }
            }
            // A loop needs these, whether or not anything reads them.
            Kind::First | Kind::Context => node.kind.clone(),
            _ if width == 0 && !node.kind.has_effect() => return None,
            Kind::Op { ref op, ref operands } => return Some(self.operator(pass, id, op, operands)),
            Kind::Item(item) => return Some(pass.new.add(Kind::Item(item), width)),
            Kind::Phi { initial, first } => {
                // Its first value is cut to size before the loop.
                pass.new.scope = self.graph[node.scope].parent.expect("a phi is in a loop");
                let initial = self.operand(pass, initial, width);
                pass.new.scope = node.scope;
                return Some(pass.new.add(Kind::Phi { initial, first: pass.get(first) }, width));
            }
            Kind::Access(access) => {
                let access = self.graph[access].clone().map_operands(whole);
                return Some(pass.new.add_access(access, node.width));
            }
            ref kind => kind.clone().map_operands(&mut whole),
        };
        Some(pass.new.add(kind, node.width))
    }

    fn operator(&self, pass: &mut Rebuild, id: NodeId, op: &Op, operands: &[NodeId]) -> NodeId {
        let node = &self.graph[id];
        let width = self.width(id);
        let wanted = operands.iter().zip(self.operand_widths(id)).filter(|it| it.1 > 0);
        let args: Vec<NodeId> = wanted.map(|(&arg, width)| self.operand(pass, arg, width)).collect();
        let graph = &mut pass.new;
        if let Some(value) = self.ranges.constant(id) {
            let known = graph.constant(width.min(128), value as u128);
            return graph.extend(known, width, value < 0);
        }
        let signed = self.is_signed(id);
        let amount = operands.get(1).and_then(|&arg| self.graph.amount(arg));
        let result = match (op, amount) {
            (Op::Mul { .. }, _) => graph.multiply(args[0], args[1], width, signed),
            (&Op::Div { signed: asked } | &Op::Rem { signed: asked }, _) => {
                let remainder = matches!(op, Op::Rem { .. });
                graph.divide(args[0], args[1], asked && signed, remainder)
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
            (Op::Const(_), _) => graph.add(node.kind.clone(), node.width),
            (Op::Float(..) | Op::LeadingZeros | Op::CountOnes | Op::Replicate, _) => {
                graph.op(op.clone(), node.width, &args)
            }
            _ => graph.op(op.clone(), width, &args),
        };
        let keeps_sign = match *op {
            Op::AShr | Op::SExt => true,
            Op::Div { signed: asked } | Op::Rem { signed: asked } => asked && signed,
            _ => false,
        };
        graph.extend(result, width, keeps_sign)
    }
}
