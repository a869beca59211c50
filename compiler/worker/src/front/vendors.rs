//! The attributes and pragmas of FPGA vendors that gatecl honours. Clang warns of all others.

use super::raw::{Module, Val, ValueKind};

/// Each becomes an annotation, which Clang hands on with its arguments evaluated.
const ATTRIBUTES: [&str; 3] = ["num_simd_work_items", "num_compute_units", "max_work_group_size"];

pub fn macros() -> impl Iterator<Item = String> {
    ATTRIBUTES.into_iter().map(|name| format!("-D{name}(...)=annotate(\"{name}\",__VA_ARGS__)"))
}

/// Rewrites a bare `#pragma ivdep` as Clang spells that promise. Lines keep their numbers.
pub fn translate_pragmas(source: &[u8]) -> Vec<u8> {
    let is_ivdep = |line: &[u8]| {
        let Some(directive) = line.trim_ascii_start().strip_prefix(b"#") else { return false };
        let directive = String::from_utf8_lossy(directive);
        directive.split("//").next().is_some_and(|code| code.split_whitespace().eq(["pragma", "ivdep"]))
    };
    let lines = source.split(|&byte| byte == b'\n');
    let lines =
        lines.map(|line| if is_ivdep(line) { b"#pragma clang loop vectorize(assume_safety)" } else { line });
    lines.collect::<Vec<_>>().join(&b'\n')
}

pub struct Annotation {
    pub function: Val,
    pub name: String,
    pub numbers: Vec<u64>,
}

/// Removes the module's annotations, and returns those that came from [`macros`].
pub fn take_annotations(module: &Module) -> Vec<Annotation> {
    let Some(table) = module.global("llvm.global.annotations") else { return Vec::new() };
    let field = |entry: Val, index| {
        let value = entry.member(index)?;
        Some(if value.kind() == ValueKind::LLVMConstantExprValueKind { value.operand(0) } else { value })
    };
    let read = |entry: Val| {
        let name = field(entry, 1)?.as_global()?.initializer()?.c_string();
        let arguments = field(entry, 4)?.as_global()?.initializer()?;
        let numbers = (0..).map_while(|index| arguments.member(index)?.as_number()).collect();
        ATTRIBUTES.contains(&name.as_str()).then_some(Annotation {
            function: field(entry, 0)?,
            name,
            numbers,
        })
    };
    let annotations = (0..).map_while(|index| table.initializer()?.member(index)).filter_map(read).collect();
    table.delete_global();
    annotations
}
