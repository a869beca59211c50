//! Reads Vitis's description of kernels: a `kernel.xml`, or the same elements inside an xclbin.

use std::collections::HashSet;

use roxmltree::{Document, Node};

use crate::{AddressSpace, Arg, ArgType, Control, Kernel};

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

/// The kernels as a manifest has them. An error starts with its line.
pub fn read_kernel_xml(text: &str) -> Result<Vec<Kernel>, String> {
    let document = Document::parse(text).map_err(|error| format!("line {}: {error}", error.pos().row))?;
    let kernels: Vec<_> = elements(document.root(), "kernel").map(read_kernel).collect::<Result<_, _>>()?;
    if kernels.is_empty() {
        return Err("line 1: there is no <kernel> element".into());
    }
    check_names_differ(document.root(), "kernel", "kernels")?;
    Ok(kernels)
}

fn check_names_differ(parent: Node, element: &'static str, what: &str) -> Result<(), String> {
    let mut names = HashSet::new();
    for node in elements(parent, element) {
        let name = text(node, "name")?;
        if !names.insert(name) {
            return Err(mistake(node, format!("two {what} are named `{name}`")));
        }
    }
    Ok(())
}

fn elements<'a, 'i>(parent: Node<'a, 'i>, name: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    parent.descendants().filter(move |node| node.has_tag_name(name))
}

fn mistake(node: Node, cause: String) -> String {
    format!("line {}: {cause}", node.document().text_pos_at(node.range().start).row)
}

fn text<'a>(node: Node<'a, '_>, name: &str) -> Result<&'a str, String> {
    node.attribute(name).ok_or_else(|| mistake(node, format!("<{}> lacks `{name}`", node.tag_name().name())))
}

fn number(node: Node, name: &str) -> Result<u32, String> {
    let value = text(node, name)?.trim().to_ascii_lowercase();
    let parsed =
        value.strip_prefix("0x").map_or_else(|| value.parse(), |digits| u32::from_str_radix(digits, 16));
    parsed.map_err(|_| mistake(node, format!("`{name}` is `{value}`, which is not a 32-bit number")))
}

fn read_kernel(node: Node) -> Result<Kernel, String> {
    let control = match node.attribute("hwControlProtocol") {
        None | Some("" | "ap_ctrl_hs") => Control::ApCtrlHs,
        Some("ap_ctrl_chain") => Control::ApCtrlChain,
        Some(other) => {
            return Err(mistake(node, format!("gatecl drives ap_ctrl_hs and ap_ctrl_chain, not `{other}`")));
        }
    };
    if node.attribute("language") == Some("clc") {
        let cause = "Vitis compiled this kernel from OpenCL C, to start once for each group: build its source with gatecl";
        return Err(mistake(node, cause.into()));
    }
    if elements(node, "kernel").nth(1).is_some() {
        return Err(mistake(node, "a <kernel> lies inside another".into()));
    }
    let mut args: Vec<_> = elements(node, "arg").map(read_arg).collect::<Result<_, _>>()?;
    check_names_differ(node, "arg", "arguments")?;
    args.sort_by_key(|&(id, _)| id);
    if let Some(missing) =
        (0..).zip(&args).find_map(|(expected, (id, _))| (expected != *id).then_some(expected))
    {
        return Err(mistake(
            node,
            format!("the arguments' ids must count from 0, and {missing} is out of turn"),
        ));
    }
    let args = args.into_iter().map(|(_, arg)| arg).collect();
    Ok(Kernel { name: text(node, "name")?.into(), control, args, ..Kernel::default() })
}

fn read_arg(node: Node) -> Result<(u32, Arg), String> {
    let name = text(node, "name")?;
    let space = match number(node, "addressQualifier")? {
        0 => AddressSpace::Private,
        1 => AddressSpace::Global,
        2 => AddressSpace::Constant,
        3 => AddressSpace::Local,
        _ => {
            return Err(mistake(
                node,
                format!("`{name}` is a stream, and gatecl connects only memory ports"),
            ));
        }
    };
    let written = text(node, "type")?.replace('*', " ");
    let mut ty: ArgType = written.parse().map_err(|cause| mistake(node, cause))?;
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
            return Err(mistake(node, format!("`{name}` is a `{ty}`, which is smaller than its size")));
        }
    } else {
        ty.name.push('*');
    }
    let (ty, offset) = (ArgType { space, ..ty }, Some(number(node, "offset")?));
    Ok((number(node, "id")?, Arg { name: name.into(), ty, size, offset, ..Arg::default() }))
}
