//! What a debugger needs, as LLVM's metadata.

use std::cell::{Cell, RefCell};

use gatecl_ir::{Kernel, Location};

pub struct DebugInfo {
    /// Each is known by its index. The files come first.
    nodes: RefCell<Vec<String>>,
    files: u32,
    unit: usize,
    /// The function that is being written.
    function: Cell<usize>,
}

fn quoted(text: &str) -> String {
    text.bytes().map(|byte| format!("\\{byte:02x}")).collect()
}

impl DebugInfo {
    pub fn new(files: &[String]) -> DebugInfo {
        let names = files.iter().map(String::as_str).chain(files.is_empty().then_some("kernel.cl"));
        let mut nodes: Vec<_> =
            names.map(|it| format!("!DIFile(filename: \"{}\", directory: \"\")", quoted(it))).collect();
        let unit = nodes.len();
        nodes.push(
            "distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !0, emissionKind: FullDebug)".into(),
        );
        DebugInfo { nodes: nodes.into(), files: unit as u32, unit, function: Cell::new(0) }
    }

    fn add(&self, node: String) -> usize {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node);
        nodes.len() - 1
    }

    fn file(&self, at: Location) -> u32 {
        at.file.min(self.files - 1)
    }

    /// Starts a function, and returns the end of its head.
    pub fn function(&self, kernel: &Kernel) -> String {
        let (name, file, line, unit) =
            (quoted(&kernel.name), self.file(kernel.at), kernel.at.line, self.unit);
        self.function.set(self.add(format!(
            "distinct !DISubprogram(name: \"{name}\", file: !{file}, line: {line}, scopeLine: {line}, \
             type: !DISubroutineType(types: !{{null}}), spFlags: DISPFlagDefinition, unit: !{unit})"
        )));
        format!(" uwtable !dbg !{}", self.function.get())
    }

    /// What follows an instruction of the current function.
    pub fn place(&self, at: Location) -> String {
        let scope = format!(
            "!DILexicalBlockFile(scope: !{}, file: !{}, discriminator: 0)",
            self.function.get(),
            self.file(at)
        );
        format!(", !dbg !DILocation(line: {}, scope: {scope})", at.line)
    }

    pub fn finish(self) -> String {
        let version = self.add("!{i32 2, !\"Debug Info Version\", i32 3}".into());
        let nodes: String = self
            .nodes
            .take()
            .iter()
            .enumerate()
            .map(|(index, node)| format!("!{index} = {node}\n"))
            .collect();
        format!("!llvm.dbg.cu = !{{!{}}}\n!llvm.module.flags = !{{!{version}}}\n{nodes}", self.unit)
    }
}
