//! What a debugger needs, as LLVM's metadata.

mod source;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use gatecl_ir::{Kernel, Location};

pub use source::Source;

pub struct DebugInfo<'a> {
    source: &'a Source,
    /// The first of our own nodes, which follow the source's. The files come after it.
    unit: u32,
    files: Vec<String>,
    nodes: RefCell<BTreeMap<u32, String>>,
    /// The function that is being written, and then its blocks, each after those around it.
    scopes: RefCell<Vec<Scope>>,
}

struct Scope {
    node: u32,
    file: u32,
    lines: RangeInclusive<u32>,
}

/// As LLVM prints a string.
fn quoted(text: &str) -> String {
    let plain = |byte: u8| matches!(byte, b' '..=b'~') && byte != b'"';
    let spell = |byte: u8| match byte {
        b'\\' => "\\\\".into(),
        _ if plain(byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    text.bytes().map(spell).collect()
}

impl<'a> DebugInfo<'a> {
    pub fn new(files: &[String], source: &'a Source) -> Self {
        let unit = source.nodes.last_key_value().map_or(0, |(last, _)| last + 1);
        let mut files: Vec<_> = files.iter().map(|file| quoted(file)).collect();
        files.extend(files.is_empty().then(|| "program.cl".into()));
        let head = format!(
            "distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !{}, emissionKind: FullDebug)",
            unit + 1
        );
        let described = files.iter().map(|file| format!("!DIFile(filename: \"{file}\", directory: \"\")"));
        let nodes = RefCell::new((unit..).zip([head].into_iter().chain(described)).collect());
        DebugInfo { source, unit, files, nodes, scopes: RefCell::default() }
    }

    fn add(&self, node: String) -> u32 {
        let mut nodes = self.nodes.borrow_mut();
        let number = nodes.last_key_value().map_or(0, |(last, _)| last + 1);
        nodes.insert(number, node);
        number
    }

    fn file(&self, index: u32) -> u32 {
        self.unit + 1 + index.min(self.files.len() as u32 - 1)
    }

    /// Starts a function, and returns the end of its head.
    pub fn function(&self, kernel: &Kernel) -> String {
        let (name, file, line, unit) =
            (quoted(&kernel.name), self.file(kernel.at.file), kernel.at.line, self.unit);
        let node = self.add(format!(
            "distinct !DISubprogram(name: \"{name}\", file: !{file}, line: {line}, scopeLine: {line}, \
             type: !DISubroutineType(types: !{{null}}), spFlags: DISPFlagDefinition, unit: !{unit})"
        ));
        self.scopes.replace(vec![Scope { node, file, lines: 0..=u32::MAX }]);
        format!(" uwtable !dbg !{node}")
    }

    /// For each of the source's variables, the end of a `#dbg_declare` of a cell with its address.
    pub fn variables(&self, described: impl Iterator<Item = u32>) -> Vec<String> {
        let (source, mut blocks) = (self.source, BTreeMap::new());
        let describe = |variable| {
            let around: Vec<_> =
                source.scopes_around(variable).filter(|scope| source.lines.contains_key(scope)).collect();
            let function = self.scopes.borrow()[0].node;
            let blocks_around =
                around.into_iter().rev().filter(|&scope| source.field(scope, "line: ").is_some());
            let scope = blocks_around.fold(function, |outer, scope| {
                *blocks.entry(scope).or_insert_with(|| self.block(scope, outer))
            });
            let name = source.text(variable, "name: ").unwrap_or_default();
            let ty = source.field(variable, "type: !");
            ty.inspect(|&ty| source.collect_type(ty, &mut self.nodes.borrow_mut()));
            let ty = ty.map_or("null".into(), |ty| format!("!{ty}"));
            let node =
                self.add(format!("distinct !DILocalVariable(name: \"{name}\", scope: !{scope}, type: {ty})"));
            format!("!{node}, !DIExpression(DW_OP_deref), !DILocation(line: 0, scope: !{scope})")
        };
        described.map(describe).collect()
    }

    fn block(&self, original: u32, outer: u32) -> u32 {
        let name =
            self.source.field(original, "file: !").and_then(|file| self.source.text(file, "filename: "));
        let file = self.file(self.files.iter().position(|file| Some(&file[..]) == name).unwrap_or(0) as u32);
        let lines = self.source.lines[&original].clone();
        let node = self.add(format!(
            "distinct !DILexicalBlock(scope: !{outer}, file: !{file}, line: {})",
            lines.start()
        ));
        self.scopes.borrow_mut().push(Scope { node, file, lines });
        node
    }

    /// What follows an instruction of the current function.
    pub fn place(&self, at: Location) -> String {
        let (file, line, scopes) = (self.file(at.file), at.line, self.scopes.borrow());
        let scope = scopes
            .iter()
            .rfind(|scope| scope.file == file && scope.lines.contains(&line))
            .unwrap_or(&scopes[0]);
        let scope = format!("!DILexicalBlockFile(scope: !{}, file: !{file}, discriminator: 0)", scope.node);
        format!(", !dbg !DILocation(line: {line}, scope: {scope})")
    }

    pub fn finish(self) -> String {
        let version = self.add("!{i32 2, !\"Debug Info Version\", i32 3}".into());
        let nodes: String =
            self.nodes.take().iter().map(|(number, node)| format!("!{number} = {node}\n")).collect();
        format!("!llvm.dbg.cu = !{{!{}}}\n!llvm.module.flags = !{{!{version}}}\n{nodes}", self.unit)
    }
}
