//! The dominator tree with a node for each loop, and where in it lanes part and meet again.
//!
//! Where lanes cannot part, the code branches. Where they can, the node is *divergent*: the edges
//! to its children only note their lanes in a mask, and the children then run one after another.
//! A last child that every lane reaches is the node's *tail*, and runs with the node's own lanes.

use std::ops::Index;

use gatecl_ir::{BlockId, Cfg, Kernel, LoopId, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(usize);

#[derive(Clone, Debug)]
pub struct Node {
    /// For a loop, its header. That block's own node is the loop's body, and not one of its children.
    pub block: BlockId,
    pub repeats: Option<LoopId>,
    pub parent: Option<NodeId>,
    /// Every edge between them leads to a later one. The tail is not among them.
    pub children: Vec<NodeId>,
    pub tail: Option<NodeId>,
    /// How many edges lead here from outside.
    pub entries: usize,
    pub divergent: bool,
}

pub struct Tree {
    pub cfg: Cfg,
    nodes: Vec<Node>,
    /// Each edge's source, and the node below which it stays. A return stays below none.
    edges: Vec<(NodeId, Option<NodeId>)>,
}

impl Index<NodeId> for Tree {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Tree {
    pub const ROOT: NodeId = NodeId(0);

    pub fn new(kernel: &Kernel) -> Tree {
        let cfg = Cfg::new(kernel);
        let blocks = kernel.block_ids().map(|block| (block, None));
        let loops = cfg.loop_ids().map(|id| (cfg[id].header, Some(id)));
        let node = |(block, repeats)| Node {
            block,
            repeats,
            parent: None,
            children: Vec::new(),
            tail: None,
            entries: 0,
            divergent: false,
        };
        let mut tree = Tree { nodes: blocks.chain(loops).map(node).collect(), cfg, edges: Vec::new() };
        for block in tree.cfg.order.clone() {
            tree.attach(block);
        }
        for from in tree.cfg.order.clone() {
            if kernel[from].terminator.successors().next().is_none() {
                tree.edges.push((Self::node_of(from), None));
            }
            for to in kernel[from].terminator.successors() {
                let (target, repeats) = (tree.entry_of(to), tree.is_back_edge(from, to));
                tree.nodes[target.0].entries += usize::from(!repeats);
                tree.edges
                    .push((Self::node_of(from), if repeats { Some(target) } else { tree[target].parent }));
            }
        }
        tree.find_tails();
        tree
    }

    pub fn node_of(block: BlockId) -> NodeId {
        NodeId(block.0 as usize)
    }

    pub fn node_of_loop(&self, id: LoopId) -> NodeId {
        NodeId(self.nodes.len() - self.cfg.loops.len() + id.0 as usize)
    }

    /// The node that an edge to the block enters.
    pub fn entry_of(&self, block: BlockId) -> NodeId {
        self.cfg.loop_headed_by(block).map_or(Self::node_of(block), |id| self.node_of_loop(id))
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.cfg.position(to) <= self.cfg.position(from)
    }

    /// Whether lanes may come to the block by different ways, or at different times.
    pub fn mixes_lanes(&self, block: BlockId) -> bool {
        let node = &self[self.entry_of(block)];
        node.parent.is_some_and(|id| self[id].divergent && (node.entries > 1 || self[id].repeats.is_some()))
    }

    /// The blocks of a node and of all below it.
    pub fn blocks_below(&self, top: NodeId) -> impl Iterator<Item = BlockId> {
        let mut work = vec![top];
        std::iter::from_fn(move || {
            let node = &self[work.pop()?];
            work.extend(node.children.iter().chain(&node.tail));
            if node.repeats.is_some() {
                let body = &self[Self::node_of(node.block)];
                work.extend(body.children.iter().chain(&body.tail));
            }
            Some(node.block)
        })
    }

    /// Marks the nodes at which lanes part, given the conditions on which they may disagree.
    /// Returns whether there are new ones.
    pub fn spread_divergence(&mut self, kernel: &Kernel, varies: impl Fn(Value) -> bool) -> bool {
        let count = |nodes: &[Node]| nodes.iter().filter(|node| node.divergent).count();
        let before = count(&self.nodes);
        for block in kernel.block_ids() {
            self.nodes[block.0 as usize].divergent |=
                kernel[block].terminator.condition().is_some_and(&varies);
        }
        for &(mut node, top) in &self.edges {
            let mut parted = self[node].divergent;
            while let Some(parent) = self[node].parent.filter(|_| Some(node) != top) {
                if self[parent].tail != Some(node) {
                    parted |= self[parent].divergent;
                    self.nodes[parent.0].divergent = parted;
                }
                node = parent;
            }
        }
        count(&self.nodes) > before
    }

    /// A block that is reached by leaving a loop is a child of that loop.
    fn attach(&mut self, block: BlockId) {
        let entry = self.entry_of(block);
        if entry != Self::node_of(block) {
            self.nodes[block.0 as usize].parent = Some(entry);
        }
        let Some(above) = self.cfg.dominator(block) else { return };
        let left = std::iter::successors(self.cfg.loop_of(above), |&id| self.cfg[id].parent)
            .take_while(|&id| !self.cfg.contains(id, block))
            .last();
        let parent = left.map_or(Self::node_of(above), |id| self.node_of_loop(id));
        self.nodes[entry.0].parent = Some(parent);
        self.nodes[parent.0].children.push(entry);
    }

    fn find_tails(&mut self) {
        let mut bypassed = vec![false; self.nodes.len()];
        for &(mut node, top) in &self.edges {
            let mut came_from = None;
            while Some(node) != top {
                bypassed[node.0] |= came_from != self[node].children.last().copied();
                let Some(parent) = self[node].parent else { break };
                (came_from, node) = (Some(node), parent);
            }
        }
        for (node, bypassed) in self.nodes.iter_mut().zip(bypassed) {
            node.tail = node.children.pop_if(|_| !bypassed);
        }
    }
}
