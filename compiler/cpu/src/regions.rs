//! Cuts a kernel at its barriers into regions, each of which one work-item runs from end to end.
//!
//! A region is a kernel of its own, in loop-closed form: a value leaves a loop only through a phi.

use gatecl_ir::{BlockId, Cfg, Kernel, Location, LoopId, Op, Sums, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most operations that are done again after a barrier, to save keeping their result.
const MAX_RECOMPUTED: u32 = 16;

#[derive(Default)]
pub struct Region {
    pub body: Kernel,
    pub sums: Sums,
    /// For each value of the body, the value of the whole kernel that it stands for.
    pub origin: Vec<Value>,
    /// Leaves of the body that hold what an earlier region saved, in rising order.
    pub inputs: Vec<Value>,
    /// The returning blocks that stand for a barrier.
    pub pauses: FxHashMap<BlockId, Pause>,
}

pub struct Pause {
    /// The region that follows.
    pub next: usize,
    pub saves: Vec<Value>,
}

/// The whole kernel in loop-closed form, with each barrier at the end of a block.
pub fn close_loops(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    separate_barriers(&mut kernel);
    separate_latches(&mut kernel);
    let body = Cutter::new(&kernel, FxHashMap::default()).region(BlockId(0)).body;
    Kernel { insts: body.insts, blocks: body.blocks, ..kernel }
}

/// The first region starts at the kernel's entry.
pub fn cut(whole: &Kernel) -> Vec<Region> {
    let is_barrier = |value: &Value| matches!(whole[*value].op, Op::Barrier { .. });
    let barriers: Vec<_> =
        whole.block_ids().filter(|&id| whole[id].insts.last().is_some_and(is_barrier)).collect();
    let cutter = Cutter::new(whole, barriers.iter().copied().zip(1..).collect());
    let resumptions = barriers.iter().flat_map(|&block| whole[block].terminator.successors());
    [BlockId(0)].into_iter().chain(resumptions).map(|start| cutter.region(start)).collect()
}

/// Moves a block's instructions from `at` on, and its terminator, to a new block.
fn split(kernel: &mut Kernel, block: BlockId, at: usize) {
    let rest = kernel.add_block(kernel[block].terminator.clone(), kernel[block].at);
    kernel[rest].insts = kernel[block].insts.split_off(at);
    kernel[block].terminator = Terminator::Jump(rest);
    for successor in kernel[rest].terminator.successors() {
        kernel.rename_predecessor(successor, block, rest);
    }
}

fn separate_barriers(kernel: &mut Kernel) {
    for block in kernel.block_ids() {
        for at in (0..kernel[block].insts.len()).rev() {
            if matches!(kernel[kernel[block].insts[at]].op, Op::Barrier { .. }) {
                split(kernel, block, at + 1);
            }
        }
    }
}

/// No edge both leaves one loop and repeats another.
fn separate_latches(kernel: &mut Kernel) {
    let cfg = Cfg::new(kernel);
    for id in cfg.loop_ids().filter(|&id| cfg.loop_of(cfg[id].latch) != Some(id)) {
        let (old, header) = (cfg[id].latch, cfg[id].header);
        let new = kernel.add_block(Terminator::Jump(header), kernel[old].at);
        kernel[old].terminator.map_successors(|to| if to == header { new } else { to });
        kernel.rename_predecessor(header, old, new);
    }
}

struct Cutter<'a> {
    whole: &'a Kernel,
    cfg: Cfg,
    /// The region that follows each block that ends in a barrier.
    barriers: FxHashMap<BlockId, usize>,
    /// The values that are live where each block starts, without its own phis.
    live: Vec<Vec<Value>>,
    /// How many operations make each value from leaves alone.
    effort: Vec<u32>,
}

/// A region that starts inside a loop has two copies of it: the rest of the current iteration, and the
/// whole loop. That keeps its control flow reducible. The second copy is marked with the loop.
type Copy = (BlockId, Option<LoopId>);

impl<'a> Cutter<'a> {
    fn new(whole: &'a Kernel, barriers: FxHashMap<BlockId, usize>) -> Self {
        let cfg = Cfg::new(whole);
        let mut effort = vec![0u32; whole.insts.len()];
        for &value in cfg.order.iter().flat_map(|&block| &whole[block].insts) {
            use gatecl_ir::Binary::*;
            let own = match whole[value].op {
                Op::Phi(_) | Op::Load { .. } | Op::Atomic { .. } | Op::Transfer { .. } => u32::MAX,
                Op::Binary(UDiv | SDiv | URem | SRem | FDiv, ..) => MAX_RECOMPUTED / 2,
                _ => 1,
            };
            let operands = whole[value].op.operands().into_iter();
            effort[value.0 as usize] =
                operands.fold(own, |sum, it| sum.saturating_add(effort[it.0 as usize]));
        }
        Cutter { whole, live: liveness(whole, &cfg), cfg, barriers, effort }
    }

    fn is_recomputed(&self, value: Value) -> bool {
        self.effort[value.0 as usize] <= MAX_RECOMPUTED
    }

    /// The region's blocks, still empty, and what each is a copy of.
    fn skeleton(&self, start: BlockId) -> (Kernel, Vec<Copy>) {
        let mut body = Kernel::default();
        let mut copies = vec![(start, None)];
        let mut known = FxHashMap::default();
        while let Some(&(block, inside)) = copies.get(body.blocks.len()) {
            let mut terminator = match self.barriers.contains_key(&block) {
                true => Terminator::Return,
                false => self.whole[block].terminator.clone(),
            };
            terminator.map_successors(|to| {
                let repeated = self.cfg.loop_headed_by(to).filter(|&id| self.cfg.contains(id, start));
                let copy = (to, inside.filter(|&id| self.cfg.contains(id, to)).or(repeated));
                *known.entry(copy).or_insert_with(|| {
                    copies.push(copy);
                    BlockId(copies.len() as u32 - 1)
                })
            });
            body.add_block(terminator, self.whole[block].at);
        }
        (body, copies)
    }

    /// The values that the blocks make or use.
    fn named_in(&self, blocks: impl Iterator<Item = BlockId>) -> FxHashSet<Value> {
        let mut named = FxHashSet::default();
        for block in blocks.map(|id| &self.whole[id]) {
            named.extend(block.terminator.condition());
            for &value in &block.insts {
                named.insert(value);
                named.extend(self.whole[value].op.operands());
            }
        }
        named
    }

    fn region(&self, start: BlockId) -> Region {
        let (body, copies) = self.skeleton(start);
        let cfg = Cfg::new(&body);
        let source = |block: BlockId| copies[block.0 as usize].0;
        let mut filler = Filler {
            whole: self.whole,
            names: vec![FxHashMap::default(); copies.len()],
            region: Region { body, ..Region::default() },
            leaves: FxHashMap::default(),
            homes: Vec::new(),
        };
        // What the region neither uses nor makes stays where it is kept, at no cost.
        let named = self.named_in(copies.iter().map(|copy| copy.0));
        let live =
            |block: BlockId| self.live[block.0 as usize].iter().copied().filter(|it| named.contains(it));
        for value in live(start) {
            filler.resume(value, self.is_recomputed(value));
        }
        let resumed = filler.names[0].clone();
        for &block in &cfg.order {
            if block != BlockId(0) {
                filler.join(&cfg, block, live(source(block)));
            }
            filler.copy(block, source(block));
            if let Some(&next) = self.barriers.get(&source(block)) {
                let after = self.whole[source(block)].terminator.successors();
                let saves = (after.flat_map(live))
                    .filter(|&value| !self.is_recomputed(value))
                    .map(|value| (value, filler.names[block.0 as usize][&value]))
                    .filter_map(|(value, name)| (resumed.get(&value) != Some(&name)).then_some(name))
                    .collect();
                filler.region.pauses.insert(block, Pause { next, saves });
            }
        }
        for &block in &cfg.order {
            filler.complete_phis(&cfg, block, source);
        }
        Region { sums: Sums::linear(&filler.region.body, &cfg), ..filler.region }
    }
}

fn liveness(kernel: &Kernel, cfg: &Cfg) -> Vec<Vec<Value>> {
    let mut users = vec![Vec::new(); kernel.insts.len()];
    for &block in &cfg.order {
        let mut uses = |value: Value, at: BlockId| users[value.0 as usize].push(at);
        for &value in &kernel[block].insts {
            match &kernel[value].op {
                Op::Phi(incoming) => incoming.iter().for_each(|&(from, operand)| uses(operand, from)),
                op => op.operands().into_iter().for_each(|operand| uses(operand, block)),
            }
        }
        kernel[block].terminator.condition().into_iter().for_each(|condition| uses(condition, block));
    }
    let mut live = vec![Vec::new(); kernel.blocks.len()];
    for ((value, mut work), home) in kernel.values().zip(users).zip(kernel.homes()) {
        let Some(home) = home else { continue };
        while let Some(block) = work.pop() {
            let here = &mut live[block.0 as usize];
            if block != home && here.last() != Some(&value) {
                here.push(value);
                work.extend(cfg.predecessors(block));
            }
        }
    }
    live
}

/// Puts the instructions into a region's blocks.
struct Filler<'a> {
    whole: &'a Kernel,
    region: Region,
    /// For each block, what the whole kernel's values are called at its end.
    names: Vec<FxHashMap<Value, Value>>,
    leaves: FxHashMap<Value, Value>,
    homes: Vec<Option<BlockId>>,
}

impl Filler<'_> {
    fn add(&mut self, origin: Value, op: Op, home: Option<BlockId>) -> Value {
        let value = self.region.body.add_inst(op, self.whole[origin].ty, self.whole[origin].at);
        self.region.origin.push(origin);
        self.homes.push(home);
        if let Some(block) = home {
            self.region.body[block].insts.push(value);
            self.names[block.0 as usize].insert(origin, value);
        }
        value
    }

    fn name(&mut self, block: BlockId, origin: Value) -> Value {
        if !self.whole[origin].op.is_leaf() {
            return self.names[block.0 as usize][&origin];
        }
        if !self.leaves.contains_key(&origin) {
            let leaf = self.add(origin, self.whole[origin].op.clone(), None);
            self.leaves.insert(origin, leaf);
        }
        self.leaves[&origin]
    }

    /// Makes a value from before the barrier available in the first block.
    fn resume(&mut self, origin: Value, recompute: bool) -> Value {
        if self.whole[origin].op.is_leaf() || self.names[0].contains_key(&origin) {
            return self.name(BlockId(0), origin);
        }
        if recompute {
            let mut op = self.whole[origin].op.clone();
            op.map_operands(|operand| self.resume(operand, true));
            let value = self.add(origin, op, Some(BlockId(0)));
            self.region.body[value].at = Location::default();
            return value;
        }
        let input = self.add(origin, Op::Undefined, None);
        self.region.inputs.push(input);
        self.names[0].insert(origin, input);
        input
    }

    /// Names the live values, with a phi where two names meet or where one leaves its loop.
    fn join(&mut self, cfg: &Cfg, block: BlockId, live: impl Iterator<Item = Value>) {
        let forward: Vec<_> = cfg
            .predecessors(block)
            .iter()
            .filter(|&&from| cfg.position(from) < cfg.position(block))
            .collect();
        for origin in live {
            let incoming = forward.iter().map(|&&from| (from, self.names[from.0 as usize][&origin]));
            let name = self.names[forward[0].0 as usize][&origin];
            let home_loop = self.homes[name.0 as usize].and_then(|home| cfg.loop_of(home));
            if incoming.clone().all(|(_, other)| other == name)
                && home_loop.is_none_or(|id| cfg.contains(id, block))
            {
                self.names[block.0 as usize].insert(origin, name);
            } else {
                self.add(origin, Op::Phi(incoming.collect()), Some(block));
            }
        }
    }

    fn copy(&mut self, block: BlockId, source: BlockId) {
        for &origin in &self.whole[source].insts {
            let mut op = self.whole[origin].op.clone();
            match &mut op {
                Op::Phi(incoming) => incoming.clear(),
                op => op.map_operands(|operand| self.name(block, operand)),
            }
            self.add(origin, op, Some(block));
        }
        if let Terminator::Branch { condition, then, otherwise } = self.region.body[block].terminator {
            let condition = self.name(block, condition);
            self.region.body[block].terminator = Terminator::Branch { condition, then, otherwise };
        }
    }

    fn complete_phis(&mut self, cfg: &Cfg, block: BlockId, source: impl Fn(BlockId) -> BlockId) {
        for phi in self.region.body[block].insts.clone() {
            let Op::Phi(known) = &self.region.body[phi].op else { break };
            let mut incoming = known.clone();
            let original = &self.whole[self.region.origin[phi.0 as usize]].op;
            let is_copy = incoming.is_empty();
            for &from in &cfg.predecessors(block)[incoming.len()..] {
                let name = match original {
                    Op::Phi(original) if is_copy => {
                        let edge = original.iter().find(|(it, _)| *it == source(from));
                        self.name(from, edge.expect("a phi names each predecessor").1)
                    }
                    _ => phi,
                };
                incoming.push((from, name));
            }
            self.region.body[phi].op = Op::Phi(incoming);
        }
    }
}
