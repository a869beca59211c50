//! Cuts a very long function into pieces, as LLVM's time grows with the square of a function's size.
//!
//! Each piece is a function with one way in, which leaves by a tail call of the next. What they hand
//! to each other lies in a frame on the stack of the function that they replace.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::text::{Text, Ty};

/// A function's weight counts its instructions, and more for those that LLVM compares with all others.
const ACCESS_WEIGHT: usize = 4;
const LOOP_WEIGHT: usize = 50;
/// Up to this weight a function stays whole, and keeps all that LLVM can do across it.
const HEAVIEST_WHOLE: usize = 40_000;
/// The same for one with a straight run of a thousand instructions, which costs LLVM far more.
const HEAVIEST_WHOLE_WITH_A_RUN: usize = 6000;
/// A piece ends where the fewest loops are cut, among the places between these weights.
const PIECE_WEIGHTS: std::ops::Range<usize> = 1000..3000;
const LONGEST_BLOCK: usize = 250;

/// The numbers of the registers (`%v`) or labels (`%b`) in a line.
fn names<'a>(line: &'a str, prefix: &'static str) -> impl Iterator<Item = u32> + 'a {
    line.split(prefix)
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

fn defined(line: &str) -> Option<u32> {
    line.starts_with("%v").then(|| names(line, "%v").next())?
}

struct Block<'a> {
    label: u32,
    lines: Vec<&'a str>,
    /// It is the start of a long block, and goes on to the next without a jump of its own.
    falls_through: bool,
    successors: Vec<usize>,
}

/// The blocks that can be reached, in the text's order, without their places in the source.
fn blocks(text: &Text) -> Vec<Block<'_>> {
    let block = |label| Block { label, lines: Vec::new(), falls_through: false, successors: Vec::new() };
    let (mut blocks, mut labels) = (vec![block(0)], text.types.len() as u32..);
    for line in text.body.lines().map(|line| line.trim_start().split(", !dbg").next().unwrap_or(line)) {
        let last = blocks.last_mut().expect("there is a first");
        if let Some(label) = line.strip_suffix(':') {
            blocks.push(block(label[1..].parse().expect("a label is a letter and a number")));
            continue;
        }
        // A pair of results has no type that the frame could hold.
        if last.lines.len() >= LONGEST_BLOCK && !line.contains("extractvalue") {
            last.falls_through = true;
            blocks.extend(labels.next().map(block));
        }
        blocks.last_mut().expect("there is a first").lines.push(line);
    }
    let targets = |at: usize| match blocks[at].falls_through {
        true => vec![blocks[at + 1].label],
        false => blocks[at].lines.last().into_iter().flat_map(|line| names(line, "%b")).collect(),
    };
    let targets: FxHashMap<u32, Vec<u32>> =
        (0..blocks.len()).map(|at| (blocks[at].label, targets(at))).collect();
    let (mut reached, mut work) = (FxHashSet::default(), vec![0]);
    while let Some(label) = work.pop() {
        if reached.insert(label) {
            work.extend(&targets[&label]);
        }
    }
    blocks.retain(|block| reached.contains(&block.label));
    let places: FxHashMap<u32, usize> = blocks.iter().map(|block| block.label).zip(0..).collect();
    for block in &mut blocks {
        block.successors = targets[&block.label].iter().map(|label| places[label]).collect();
    }
    blocks
}

/// The blocks at which pieces should start, or none if the function is light enough.
fn cuts(blocks: &[Block]) -> Vec<usize> {
    // The weight of all before each block, and the change there in the count of loops around it.
    let (mut before, mut deeper) = (vec![0], vec![0i32; blocks.len() + 1]);
    for (at, block) in blocks.iter().enumerate() {
        // Unlike a cell's, an access to memory states its alignment.
        let of_line = |line: &&str| if line.ends_with("align 1") { ACCESS_WEIGHT } else { 1 };
        let mut weight: usize = block.lines.iter().map(of_line).sum();
        for &header in block.successors.iter().filter(|&&to| to <= at) {
            weight += LOOP_WEIGHT;
            deeper[header + 1] += 1;
            deeper[at + 1] -= 1;
        }
        before.push(before[at] + weight);
    }
    let total = before[blocks.len()];
    let has_run = blocks.windows(1000 / LONGEST_BLOCK).any(|run| run.iter().all(|it| it.falls_through));
    if total <= if has_run { HEAVIEST_WHOLE_WITH_A_RUN } else { HEAVIEST_WHOLE } {
        return Vec::new();
    }
    let depths: Vec<i32> = deeper
        .iter()
        .scan(0, |depth, change| {
            *depth += change;
            Some(*depth)
        })
        .collect();
    let next = |&start: &usize| {
        let [first, last] = [PIECE_WEIGHTS.start, PIECE_WEIGHTS.end]
            .map(|it| before.partition_point(|&sum| sum < before[start] + it));
        (first..=last)
            .take_while(|&at| at < blocks.len())
            .min_by_key(|&at| depths[at])
            .filter(|_| last < blocks.len())
    };
    std::iter::successors(Some(0), next).collect()
}

/// For each block, the first of its piece. A block that several pieces lead to starts one too.
fn heads(blocks: &[Block], cuts: &[usize]) -> Vec<usize> {
    let mut starts = vec![false; blocks.len()];
    cuts.iter().for_each(|&cut| starts[cut] = true);
    loop {
        let (mut heads, mut is_settled) = (vec![None; blocks.len()], true);
        for (at, block) in blocks.iter().enumerate() {
            starts[at] |= heads[at].is_none();
            if starts[at] {
                heads[at] = Some(at);
            }
            for &to in &block.successors {
                if to > at && heads[to].is_none() {
                    heads[to] = heads[at];
                } else if !starts[to] && heads[to] != heads[at] {
                    starts[to] = true;
                    is_settled &= to > at;
                }
            }
        }
        if is_settled {
            return heads.into_iter().flatten().collect();
        }
    }
}

/// One of the functions, and the registers and cells that it names.
#[derive(Default)]
struct Piece {
    blocks: Vec<usize>,
    cells: BTreeSet<u32>,
    /// The registers and cells whose values it takes from the frame.
    inputs: BTreeSet<u32>,
}

struct Cutter<'a> {
    text: &'a Text,
    name: &'a str,
    blocks: Vec<Block<'a>>,
    heads: Vec<usize>,
}

impl Cutter<'_> {
    /// The cell that a line sets or gets, and whether it sets it.
    fn cell(&self, line: &str) -> Option<(u32, bool)> {
        let last = names(line, "%v").last().filter(|name| self.text.cells.contains_key(name))?;
        Some((last, line.starts_with("store")))
    }

    fn lines<'a>(&'a self, piece: &'a Piece) -> impl Iterator<Item = &'a str> {
        piece.blocks.iter().flat_map(|&at| self.blocks[at].lines.iter().copied())
    }

    fn pieces(&self) -> BTreeMap<usize, Piece> {
        let mut pieces = BTreeMap::<usize, Piece>::new();
        for (at, &head) in self.heads.iter().enumerate() {
            pieces.entry(head).or_default().blocks.push(at);
        }
        for piece in pieces.values_mut() {
            let own: FxHashSet<u32> = self.lines(piece).filter_map(defined).collect();
            let named =
                self.lines(piece).flat_map(|line| names(line, "%v")).filter(|name| !own.contains(name));
            (piece.cells, piece.inputs) = named.partition(|name| self.text.cells.contains_key(name));
            let earlier = self.cells_read_before_set(piece);
            piece.inputs.extend(earlier);
        }
        pieces
    }

    fn cells_read_before_set(&self, piece: &Piece) -> Vec<u32> {
        // Whether the first use of a cell in a block sets it.
        let mut first_uses = FxHashMap::default();
        for &at in &piece.blocks {
            for (cell, sets) in self.blocks[at].lines.iter().filter_map(|line| self.cell(line)) {
                first_uses.entry((cell, at)).or_insert(sets);
            }
        }
        let head = piece.blocks[0];
        let is_read_first = |&cell: &u32| {
            let (mut seen, mut work) = (FxHashSet::default(), vec![head]);
            while let Some(at) = work.pop() {
                match first_uses.get(&(cell, at)) {
                    _ if self.heads[at] != head || !seen.insert(at) => {}
                    Some(false) => return true,
                    Some(true) => {}
                    None => work.extend(&self.blocks[at].successors),
                }
            }
            false
        };
        piece.cells.iter().copied().filter(is_read_first).collect()
    }

    fn name_of(&self, head: usize) -> String {
        format!("{}.{}", self.name, self.blocks[head].label)
    }

    fn write(&self, out: &mut String, piece: &Piece, frame: &Frame) -> std::fmt::Result {
        let head = piece.blocks[0];
        writeln!(out, "define internal void @\"{}\"(ptr noalias %frame) noinline #0 {{", self.name_of(head))?;
        for cell in &piece.cells {
            writeln!(out, "  %v{cell} = alloca {}", self.text.cells[cell])?;
        }
        let named: BTreeSet<u32> = self.lines(piece).flat_map(|line| names(line, "%v")).collect();
        named.iter().try_for_each(|&name| frame.address(out, name))?;
        for &name in &piece.inputs {
            match self.text.cells.get(&name) {
                Some(ty) => writeln!(
                    out,
                    "  %c{name} = load {ty}, ptr %s{name}\n  store {ty} %c{name}, ptr %v{name}"
                )?,
                None => writeln!(out, "  %v{name} = load {}, ptr %s{name}", self.text.types[name as usize])?,
            }
        }
        writeln!(out, "  br label %b{}", self.blocks[head].label)?;
        let mut exits = BTreeSet::new();
        for block in piece.blocks.iter().map(|&at| &self.blocks[at]) {
            writeln!(out, "b{}:", block.label)?;
            for line in &block.lines {
                writeln!(out, "  {line}")?;
                match (defined(line), self.cell(line)) {
                    (Some(name), _) if frame.holds(name) => self.keep(out, name)?,
                    (_, Some((cell, true))) if frame.holds(cell) => {
                        let (store, _) = line.rsplit_once("%v").expect("it names the cell");
                        writeln!(out, "  {store}%s{cell}")?
                    }
                    _ => {}
                }
            }
            if block.falls_through {
                writeln!(out, "  br label %b{}", self.blocks[block.successors[0]].label)?;
            }
            exits.extend(block.successors.iter().filter(|&&to| self.heads[to] != head));
        }
        for &exit in exits {
            let (label, name) = (self.blocks[exit].label, self.name_of(exit));
            writeln!(out, "b{label}:\n  musttail call void @\"{name}\"(ptr noalias %frame)\n  ret void")?;
        }
        writeln!(out, "}}")
    }

    fn keep(&self, out: &mut String, name: u32) -> std::fmt::Result {
        writeln!(out, "  store {} %v{name}, ptr %s{name}", self.text.types[name as usize])
    }

    /// What stands in the whole function's place: it owns the arrays, and hands on its arguments.
    fn write_caller(&self, out: &mut String, head: &str, frame: &Frame) -> std::fmt::Result {
        writeln!(
            out,
            "{head} {{\n{}  %frame = alloca [{} x i8], align {}",
            self.text.arrays, frame.bytes, frame.align
        )?;
        let computed: FxHashSet<u32> =
            self.blocks.iter().flat_map(|block| &block.lines).filter_map(|line| defined(line)).collect();
        for &name in
            frame.offsets.keys().filter(|it| !computed.contains(it) && !self.text.cells.contains_key(it))
        {
            frame.address(out, name)?;
            self.keep(out, name)?;
        }
        writeln!(out, "  call void @\"{}\"(ptr %frame)\n  ret void\n}}", self.name_of(0))
    }
}

/// A slot for each register or cell that some piece takes from another.
struct Frame {
    offsets: BTreeMap<u32, u32>,
    bytes: u32,
    align: u32,
}

impl Frame {
    fn new(slots: impl Iterator<Item = (u32, Ty)>) -> Frame {
        let mut frame = Frame { offsets: BTreeMap::new(), bytes: 0, align: 1 };
        for (name, ty) in slots {
            let size = (ty.element.bytes().next_power_of_two() * ty.lanes).next_power_of_two();
            frame.offsets.entry(name).or_insert_with(|| {
                frame.align = frame.align.max(size);
                frame.bytes = frame.bytes.next_multiple_of(size) + size;
                frame.bytes - size
            });
        }
        frame
    }

    fn holds(&self, name: u32) -> bool {
        self.offsets.contains_key(&name)
    }

    /// Makes `%sNAME` the address of the slot, if there is one.
    fn address(&self, out: &mut String, name: u32) -> std::fmt::Result {
        let Some(offset) = self.offsets.get(&name) else { return Ok(()) };
        writeln!(out, "  %s{name} = getelementptr i8, ptr %frame, i64 {offset}")
    }
}

/// The function `name` and its pieces, and the pieces' names; `None` if it should stay whole.
/// `head` is all that comes before the function's opening brace.
pub fn cut(text: &Text, name: &str, head: &str) -> Option<(String, Vec<String>)> {
    let blocks = blocks(text);
    let cuts = cuts(&blocks);
    if cuts.is_empty() {
        return None;
    }
    let cutter = Cutter { text, name, heads: heads(&blocks, &cuts), blocks };
    let pieces = cutter.pieces();
    let type_of = |name: u32| text.cells.get(&name).copied().unwrap_or(text.types[name as usize]);
    let frame =
        Frame::new(pieces.values().flat_map(|piece| &piece.inputs).map(|&name| (name, type_of(name))));
    let mut out = String::new();
    let written = cutter.write_caller(&mut out, head, &frame);
    let written =
        written.and_then(|()| pieces.values().try_for_each(|piece| cutter.write(&mut out, piece, &frame)));
    written.expect("a string takes any text");
    Some((out, pieces.keys().map(|&head| cutter.name_of(head)).collect()))
}
