//! Reads Vitis's description of kernels: a `kernel.xml`, or the same elements inside an xclbin.

use std::collections::HashSet;

use roxmltree::{Document, Node};

use crate::{AddressSpace, Arg, ArgType, ArgTypeError, Control, Kernel};

/// C's names that Vitis uses, and OpenCL C's for the same types.
const TYPE_NAMES: [(&str, &str); 12] = [
    ("int8_t", "char"),
    ("uint8_t", "uchar"),
    ("int16_t", "short"),
    ("uint16_t", "ushort"),
    ("int32_t", "int"),
    ("uint32_t", "uint"),
    ("int64_t", "long"),
    ("uint64_t", "ulong"),
    ("unsigned", "uint"),
    ("signed char", "char"),
    ("long long", "long"),
    ("unsigned long long", "ulong"),
];

#[derive(Debug, thiserror::Error)]
#[error("line {line}")]
pub struct KernelXmlError {
    pub line: u32,
    #[source]
    pub cause: XmlMistake,
}

#[derive(Debug, thiserror::Error)]
pub enum XmlMistake {
    #[error(transparent)]
    Syntax(roxmltree::Error),
    #[error(transparent)]
    Type(ArgTypeError),
    #[error("there is no <kernel> element")]
    NoKernel,
    #[error("two {what} are named `{name}`")]
    SameName { what: &'static str, name: String },
    #[error("<{element}> lacks `{attribute}`")]
    Missing { element: String, attribute: &'static str },
    #[error("`{attribute}` is `{value}`, which is not a 32-bit number")]
    Number { attribute: &'static str, value: String },
    #[error("gatecl drives ap_ctrl_hs and ap_ctrl_chain, not `{0}`")]
    Protocol(String),
    #[error(
        "Vitis compiled this kernel from OpenCL C, to start once for each group: build its source with gatecl"
    )]
    FromOpenClC,
    #[error("a <kernel> lies inside another")]
    Nested,
    #[error("the arguments' ids must count from 0, and {0} is out of turn")]
    MissingId(u32),
    #[error("`{0}` is a stream, and gatecl connects only memory ports")]
    Stream(String),
    #[error("`{name}` is a `{ty}`, which is smaller than its size")]
    Size { name: String, ty: ArgType },
}

/// The kernels as a manifest has them.
pub fn read_kernel_xml(text: &str) -> Result<Vec<Kernel>, KernelXmlError> {
    let document = Document::parse(text)
        .map_err(|error| KernelXmlError { line: error.pos().row, cause: XmlMistake::Syntax(error) })?;
    let kernels: Vec<_> = elements(document.root(), "kernel").map(read_kernel).collect::<Result<_, _>>()?;
    if kernels.is_empty() {
        return Err(KernelXmlError { line: 1, cause: XmlMistake::NoKernel });
    }
    check_names_differ(document.root(), "kernel", "kernels")?;
    Ok(kernels)
}

fn check_names_differ(parent: Node, element: &'static str, what: &'static str) -> Result<(), KernelXmlError> {
    let mut names = HashSet::new();
    for node in elements(parent, element) {
        let name = text(node, "name")?;
        if !names.insert(name) {
            return Err(mistake(node, XmlMistake::SameName { what, name: name.into() }));
        }
    }
    Ok(())
}

fn elements<'a, 'i>(parent: Node<'a, 'i>, name: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    parent.descendants().filter(move |node| node.has_tag_name(name))
}

fn mistake(node: Node, cause: XmlMistake) -> KernelXmlError {
    KernelXmlError { line: node.document().text_pos_at(node.range().start).row, cause }
}

fn text<'a>(node: Node<'a, '_>, name: &'static str) -> Result<&'a str, KernelXmlError> {
    let missing = || XmlMistake::Missing { element: node.tag_name().name().into(), attribute: name };
    node.attribute(name).ok_or_else(|| mistake(node, missing()))
}

fn number(node: Node, name: &'static str) -> Result<u32, KernelXmlError> {
    let value = text(node, name)?.trim().to_ascii_lowercase();
    let parsed =
        value.strip_prefix("0x").map_or_else(|| value.parse(), |digits| u32::from_str_radix(digits, 16));
    parsed.map_err(|_| mistake(node, XmlMistake::Number { attribute: name, value }))
}

fn read_kernel(node: Node) -> Result<Kernel, KernelXmlError> {
    let control = match node.attribute("hwControlProtocol") {
        None | Some("" | "ap_ctrl_hs") => Control::ApCtrlHs,
        Some("ap_ctrl_chain") => Control::ApCtrlChain,
        Some(other) => {
            return Err(mistake(node, XmlMistake::Protocol(other.into())));
        }
    };
    if node.attribute("language") == Some("clc") {
        return Err(mistake(node, XmlMistake::FromOpenClC));
    }
    if elements(node, "kernel").nth(1).is_some() {
        return Err(mistake(node, XmlMistake::Nested));
    }
    let mut args: Vec<_> = elements(node, "arg").map(read_arg).collect::<Result<_, _>>()?;
    check_names_differ(node, "arg", "arguments")?;
    args.sort_by_key(|&(id, _)| id);
    if let Some(missing) =
        (0..).zip(&args).find_map(|(expected, (id, _))| (expected != *id).then_some(expected))
    {
        return Err(mistake(node, XmlMistake::MissingId(missing)));
    }
    let args = args.into_iter().map(|(_, arg)| arg).collect();
    Ok(Kernel { name: text(node, "name")?.into(), control, args, ..Kernel::default() })
}

fn read_arg(node: Node) -> Result<(u32, Arg), KernelXmlError> {
    let name = text(node, "name")?;
    let space = match number(node, "addressQualifier")? {
        0 => AddressSpace::Private,
        1 => AddressSpace::Global,
        2 => AddressSpace::Constant,
        3 => AddressSpace::Local,
        _ => {
            return Err(mistake(node, XmlMistake::Stream(name.into())));
        }
    };
    let written = text(node, "type")?.replace('*', " ");
    let mut ty: ArgType = written.parse().map_err(|cause| mistake(node, XmlMistake::Type(cause)))?;
    if let Some((_, known)) = TYPE_NAMES.iter().find(|(c_name, _)| *c_name == ty.name) {
        ty.name = known.to_string();
    }
    let mut size = None;
    if space == AddressSpace::Private {
        let host_size = node.has_attribute("hostSize").then(|| number(node, "hostSize")).transpose()?;
        size = Some(host_size.filter(|&size| size > 0).map_or_else(|| number(node, "size"), Ok)?);
        // Vitis gives a `char` or a `short` the size of its register.
        size = size.filter(|&size| ty.built_in_size().is_none_or(|known| known.next_multiple_of(4) < size));
        if size.is_some() && ty.built_in_size().is_some() {
            return Err(mistake(node, XmlMistake::Size { name: name.into(), ty }));
        }
    } else {
        ty.name.push('*');
    }
    let (ty, offset) = (ArgType { space, ..ty }, Some(number(node, "offset")?));
    Ok((number(node, "id")?, Arg { name: name.into(), ty, size, offset, ..Arg::default() }))
}
