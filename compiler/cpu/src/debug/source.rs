//! Carries the source's variables past the front end, whose IR has lines but no types or scopes.
//!
//! Each variable's address is stored to a made-up address, which is the number of its description.
//! That keeps the variable in memory, and tells it apart in the IR. LLVM's C API cannot read
//! descriptions, so they are taken from the module's text.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use gatecl_ir::{Kernel, Op, Space, Type};
use gatecl_llvm::{Context, Error};

/// The metadata that Clang wrote, by number.
#[derive(Default)]
pub struct Source {
    pub(super) nodes: BTreeMap<u32, String>,
    /// The lines of each function and block.
    pub(super) lines: BTreeMap<u32, RangeInclusive<u32>>,
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

/// The number that follows `key`.
fn number_after(text: &str, key: &str) -> Option<u32> {
    leading_number(text.split_once(key)?.1)
}

impl Source {
    /// Returns the bitcode with its variables marked.
    pub fn mark(bitcode: &[u8]) -> Result<(Vec<u8>, Source), Error> {
        let context = Context::default();
        let text = context.parse(bitcode)?.to_string();
        let source = Source::read(&text);
        Ok((context.assemble(source.with_marks(&text))?.bitcode(), source))
    }

    fn read(text: &str) -> Source {
        let node = |line: &str| {
            let (number, node) = line.strip_prefix('!')?.split_once(" = ")?;
            Some((number.parse().ok()?, node.to_string()))
        };
        let mut source = Source { nodes: text.lines().filter_map(node).collect(), ..Source::default() };
        let mut lines = BTreeMap::new();
        for (&place, _) in source.nodes.iter().filter(|(_, node)| node.starts_with("!DILocation")) {
            let Some(line) = source.field(place, "line: ").filter(|&line| line > 0) else { continue };
            for scope in source.scopes_around(place) {
                let range = lines.entry(scope).or_insert(line..=line);
                *range = line.min(*range.start())..=line.max(*range.end());
            }
        }
        source.lines = lines;
        source
    }

    pub(super) fn field(&self, node: u32, key: &str) -> Option<u32> {
        number_after(self.nodes.get(&node)?, key)
    }

    /// As LLVM quotes it.
    pub(super) fn text(&self, node: u32, key: &str) -> Option<&str> {
        self.nodes.get(&node)?.split_once(key)?.1.split('"').nth(1)
    }

    /// From the innermost.
    pub(super) fn scopes_around(&self, node: u32) -> impl Iterator<Item = u32> {
        const MAX_DEPTH: usize = 1000;
        std::iter::successors(Some(node), |&node| self.field(node, "scope: !")).skip(1).take(MAX_DEPTH)
    }

    fn with_marks(&self, text: &str) -> String {
        let mark = |address: &str, node: u32| {
            format!("  store volatile {address}, ptr inttoptr (i64 {node} to ptr)\n")
        };
        let locals: Vec<_> =
            (text.lines().filter(|line| line.starts_with('@') && line.contains("addrspace(3) global")))
                .filter_map(|line| {
                    let node = self.field(number_after(line, "!dbg !")?, "var: !")?;
                    Some((
                        self.field(node, "scope: !")?,
                        mark(&format!("ptr addrspace(3) {}", line.split_once(" = ")?.0), node),
                    ))
                })
                .collect();
        // Clang makes a kernel a stub that calls its twin, and describes the arguments of both.
        let has_stubs = text.contains("@__clang_ocl_kern_imp_");
        let (mut marked, mut allocations, mut function) = (String::new(), BTreeSet::new(), None);
        let mut marks = String::new();
        for line in text.lines() {
            let statement = line.trim_start();
            if line.starts_with("define ") {
                function =
                    number_after(line, "!dbg !").filter(|_| !(has_stubs && line.contains(" spir_kernel ")));
                marks = locals
                    .iter()
                    .filter(|local| Some(local.0) == function)
                    .map(|local| &local.1[..])
                    .collect();
                allocations.clear();
            } else if let Some((name, _)) = statement.split_once(" = alloca ") {
                allocations.insert(name);
            } else if let Some(declared) = statement.strip_prefix("#dbg_declare(ptr ") {
                let (name, rest) = declared.split_once(", !").unwrap_or_default();
                if let Some(node) =
                    leading_number(rest).filter(|_| function.is_some() && allocations.contains(name))
                {
                    marked += &mark(&format!("ptr {name}"), node);
                }
                continue;
            } else if line.starts_with("  ") && !statement.contains(" = phi ") {
                marked += &std::mem::take(&mut marks);
            }
            marked += line;
            marked.push('\n');
        }
        marked
    }

    /// Takes the marks out. Returns the index of the kernel's variable for each description.
    pub fn take_marks(&self, kernel: &mut Kernel) -> BTreeMap<u32, u32> {
        let (mut described, mut copies) = (BTreeMap::new(), BTreeMap::new());
        for block in kernel.block_ids() {
            let mut insts = std::mem::take(&mut kernel[block].insts);
            insts.retain(|&value| {
                let Op::Store { address, values, .. } = &kernel[value].op else { return true };
                let node = kernel.constant(*address).and_then(|node| u32::try_from(node).ok());
                let node = node.filter(|node| {
                    kernel[*address].ty == Type::Ptr(Space::Private) && self.nodes.contains_key(node)
                });
                if let (Some(node), &Op::Variable(index)) = (node, &kernel[values[0]].op) {
                    copies.insert(index, *described.entry(node).or_insert(index));
                }
                node.is_none()
            });
            kernel[block].insts = insts;
        }
        // No function is recursive, so all inlined copies of one can share their variables.
        for inst in &mut kernel.insts {
            if let Op::Variable(index) = &mut inst.op {
                *index = copies.get(index).copied().unwrap_or(*index);
            }
        }
        described
    }

    /// A type's node and all that it refers to, cut loose from the function that declares it.
    pub(super) fn collect_type(&self, top: u32, into: &mut BTreeMap<u32, String>) {
        let mut work = vec![top];
        while let Some(number) = work.pop() {
            let Some(node) = self.nodes.get(&number).filter(|_| !into.contains_key(&number)) else {
                continue;
            };
            let kept: Vec<_> = node.split(", ").filter(|field| !field.starts_with("scope: !")).collect();
            let node = kept.join(", ");
            work.extend(node.split('!').skip(1).filter_map(leading_number));
            into.insert(number, node);
        }
    }
}
