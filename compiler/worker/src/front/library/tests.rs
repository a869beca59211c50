//! Every function that Clang's header declares must get a body.

use gatecl_bitstreams::CpuTarget;
use gatecl_client::{Build, Source, Target};

use crate::front::Options;
use crate::front::clang::{self, Product};
use crate::front::raw::{Context, Val};

fn compile(source: &str, product: Product) -> Vec<u8> {
    let build = Build::new(Source::OpenClC(Vec::new()), "", Target::Cpu(CpuTarget::default()));
    let options = Options::parse("-cl-std=CL3.0 -w").unwrap();
    clang::run(&build, source.as_bytes(), &options, product).unwrap().bytes
}

/// A parameter's type, without the name that some have.
fn parameter_type(parameter: &str) -> &str {
    let last = parameter.rsplit([' ', '*']).next().unwrap();
    let scalar = last.trim_end_matches(|c: char| c.is_ascii_digit()).trim_start_matches('u');
    let is_type = ["char", "short", "int", "long", "float", "double", "bool"].contains(&scalar)
        || ["memory_", "cl_mem_"].iter().any(|start| last.starts_with(start))
        || last.ends_with("_t");
    if is_type { parameter } else { &parameter[..parameter.len() - last.len()] }
}

/// A function that calls the one that this declares.
fn caller(declaration: &str, number: usize) -> Option<String> {
    let (before, parameters) = declaration.trim().strip_suffix(')')?.rsplit_once('(')?;
    let name = before.rsplit([' ', '\n']).next().filter(|_| before.contains("overloadable"))?;
    // The header declares depth images, which no device claims.
    (!parameters.contains("depth")).then_some(())?;
    let types =
        parameters.split(',').map(str::trim).filter(|it| !["", "void"].contains(it)).map(parameter_type);
    let (declared, passed): (Vec<_>, Vec<_>) =
        types.enumerate().map(|(index, ty)| (format!("{ty} p{index}"), format!("p{index}"))).unzip();
    Some(format!("void caller{number}({}) {{ {name}({}); }}\n", declared.join(","), passed.join(",")))
}

#[test]
fn every_built_in_links() {
    let header = String::from_utf8(compile("#include <opencl-c.h>", Product::Preprocessed)).unwrap();
    let callers: Vec<_> =
        header.split(';').enumerate().filter_map(|(number, it)| caller(it, number)).collect();
    let context = Context::new();
    let module = context.parse(&compile(&callers.concat(), Product::Bitcode)).unwrap();
    let declared = module.functions().iter().filter(|function| function.is_declaration()).count();
    assert!(declared > 9000, "only {declared} functions were found");
    super::link(&module).unwrap();
    module.verify().unwrap();
    for call in module.functions().into_iter().flat_map(Val::insts).filter_map(Val::as_call) {
        assert!(call.callee().value_type() == call.called_type(), "{call} does not match its function");
    }
}
