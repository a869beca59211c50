//! The shape of a kernel's control flow: order, dominators and loops.

use std::ops::Range;

use crate::{BlockId, Kernel};

/// An index in [`Cfg::loops`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(pub u32);

#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub header: BlockId,
    /// The one block outside the loop that leads to the header.
    pub preheader: BlockId,
    /// The one block inside the loop that leads to the header.
    pub latch: BlockId,
    /// In reverse postorder, with those of inner loops.
    pub blocks: Vec<BlockId>,
    /// The edges that leave it, as (inside, outside). An endless loop has none.
    pub exits: Vec<(BlockId, BlockId)>,
    pub parent: Option<LoopId>,
    pub children: Vec<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
}

#[derive(Clone, Debug)]
pub struct Cfg {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<BlockId>,
    /// In the order of their headers, so a parent comes before its children.
    pub loops: Vec<Loop>,
    predecessors: Vec<Vec<BlockId>>,
    position: Vec<usize>,
    dominator: Vec<Option<BlockId>>,
    /// Numbered in preorder of the dominator tree: the block itself, and then all that it dominates.
    dominated: Vec<Range<usize>>,
    innermost: Vec<Option<LoopId>>,
}

const UNREACHABLE: usize = usize::MAX;

impl Cfg {
    pub fn new(kernel: &Kernel) -> Cfg {
        let count = kernel.blocks.len();
        let mut cfg = Cfg {
            order: reverse_postorder(kernel),
            loops: Vec::new(),
            predecessors: vec![Vec::new(); count],
            position: vec![UNREACHABLE; count],
            dominator: vec![None; count],
            dominated: vec![0..0; count],
            innermost: vec![None; count],
        };
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.position[block.0 as usize] = position;
            for successor in kernel[block].terminator.successors() {
                cfg.predecessors[successor.0 as usize].push(block);
            }
        }
        cfg.find_dominators();
        cfg.number_dominator_tree();
        cfg.find_loops(kernel);
        cfg
    }

    /// In reverse postorder.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.0 as usize]
    }

    /// The block's index in [`Cfg::order`].
    pub fn position(&self, block: BlockId) -> usize {
        self.position[block.0 as usize]
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position(block) != UNREACHABLE
    }

    /// The immediate dominator; `None` for the entry.
    pub fn dominator(&self, block: BlockId) -> Option<BlockId> {
        self.dominator[block.0 as usize]
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let number = self.dominated[below.0 as usize].start;
        above == below || self.is_reachable(below) && self.dominated[above.0 as usize].contains(&number)
    }

    /// The lowest block that dominates both.
    pub fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            let later = if self.position(a) > self.position(b) { &mut a } else { &mut b };
            *later = self.dominator(*later).expect("only the entry has no dominator");
        }
        a
    }

    /// The innermost loop that holds the block.
    pub fn loop_of(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block.0 as usize]
    }

    pub fn loop_headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.loop_of(block).filter(|&id| self[id].header == block)
    }

    /// Whether the block is in the loop, or in one inside it.
    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        std::iter::successors(self.loop_of(block), |&inner| self[inner].parent).any(|outer| outer == id)
    }

    pub fn loop_ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        (0..self.loops.len() as u32).map(LoopId)
    }

    /// With reducible control flow, one sweep over the forward edges is enough.
    fn find_dominators(&mut self) {
        for position in 1..self.order.len() {
            let block = self.order[position];
            let forward =
                self.predecessors(block).iter().copied().filter(|&from| self.position(from) < position);
            // From the last edge back, so that a row of early returns is climbed only once.
            self.dominator[block.0 as usize] = forward.rev().reduce(|a, b| self.common_dominator(a, b));
        }
    }

    fn number_dominator_tree(&mut self) {
        let mut sizes = vec![1; self.dominator.len()];
        for &block in self.order.iter().rev() {
            if let Some(above) = self.dominator(block) {
                sizes[above.0 as usize] += sizes[block.0 as usize];
            }
        }
        // For each block, the first number that none of its children has taken yet.
        let mut free = vec![0; sizes.len()];
        for &block in &self.order {
            let (at, size) = (block.0 as usize, sizes[block.0 as usize]);
            let start = self.dominator[at].map_or(0, |above| {
                free[above.0 as usize] += size;
                free[above.0 as usize] - size
            });
            free[at] = start + 1;
            self.dominated[at] = start..start + size;
        }
    }

    fn find_loops(&mut self, kernel: &Kernel) {
        for position in 0..self.order.len() {
            let header = self.order[position];
            let (entries, latches): (Vec<BlockId>, Vec<BlockId>) =
                self.predecessors(header).iter().partition(|&&from| self.position(from) < position);
            let (Some(&preheader), Some(&latch)) = (entries.first(), latches.first()) else { continue };
            let id = LoopId(self.loops.len() as u32);
            let parent = self.loop_of(header);
            let (mut blocks, mut work) = (vec![header], latches);
            self.innermost[header.0 as usize] = Some(id);
            while let Some(block) = work.pop() {
                if self.innermost[block.0 as usize].replace(id) != Some(id) {
                    blocks.push(block);
                    work.extend(self.predecessors(block));
                }
            }
            blocks.sort_by_key(|&block| self.position(block));
            let exits = blocks
                .iter()
                .flat_map(|&from| kernel[from].terminator.successors().map(move |to| (from, to)))
                .filter(|&(_, to)| self.loop_of(to) != Some(id))
                .collect();
            let depth = parent.map_or(1, |parent| self[parent].depth + 1);
            if let Some(parent) = parent {
                self.loops[parent.0 as usize].children.push(id);
            }
            self.loops.push(Loop {
                header,
                preheader,
                latch,
                blocks,
                exits,
                parent,
                children: Vec::new(),
                depth,
            });
        }
    }
}

impl std::ops::Index<LoopId> for Cfg {
    type Output = Loop;
    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.0 as usize]
    }
}

fn reverse_postorder(kernel: &Kernel) -> Vec<BlockId> {
    // The last successor is visited first, so that `then` comes before `otherwise`.
    let unvisited = |block: BlockId| (block, kernel[block].terminator.successors().collect::<Vec<_>>());
    let mut seen = vec![false; kernel.blocks.len()];
    let (mut order, mut stack) = (Vec::new(), vec![unvisited(BlockId(0))]);
    seen[0] = true;
    while let Some((block, successors)) = stack.last_mut() {
        match successors.pop() {
            Some(next) if !std::mem::replace(&mut seen[next.0 as usize], true) => stack.push(unvisited(next)),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
