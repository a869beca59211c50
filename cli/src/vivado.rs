//! Describes a generated design to Vivado and Vitis, as an RTL kernel.

use anyhow::{Context, Result};
use gatecl_bitstreams::{ArgKind, Kernel, Manifest};
use gatecl_boards::BoardSpec;
use gatecl_netlist::Netlist;

const SCRIPT: &str = include_str!("../../boards/amd/package.tcl");
const CONTROL: &str = "s_axi_control";
const MEMORY: &str = "m_axi_gmem";

/// A register, which Vitis sees as an argument.
struct Setting {
    name: String,
    offset: u32,
    bytes: u32,
    is_buffer: bool,
    ty: String,
}

/// `kernel.xml` and `package.tcl`; nothing for others' RTL, or for a board that open tools route.
pub fn files(manifest: &Manifest, netlist: &Netlist) -> Result<Vec<(&'static str, String)>> {
    let board = BoardSpec::built_in().find(|board| manifest.board.as_ref() == Some(&board.name));
    let is_generated = manifest.hardware.as_ref().is_some_and(|it| it.hash.is_some() && it.rtl.is_empty());
    if !is_generated || board.is_some_and(|board| board.is_routed()) {
        return Ok(Vec::new());
    }
    let width = |name: String| {
        let port = netlist.inputs.iter().find(|port| port.name == name);
        port.map(|port| netlist.width(port.net)).with_context(|| format!("the design has no port {name}"))
    };
    let range = 1u64 << width(format!("{CONTROL}_ARADDR"))?.min(32);
    let data_bits = width(format!("{MEMORY}_RDATA"))?;
    // Vitis starts one kernel of each module, so a program starts those of a larger design itself.
    let is_alone = manifest.kernels.len() == 1;
    let protocol = if is_alone { "ap_ctrl_hs" } else { "user_managed" };
    let settings = manifest.kernels.iter().flat_map(|kernel| settings(kernel, is_alone));

    let name = identifier(&netlist.name);
    let mut args = String::new();
    for (id, Setting { name, offset, bytes, is_buffer, ty }) in settings.enumerate() {
        let (space, port) = if is_buffer { (1, MEMORY) } else { (0, CONTROL) };
        args += &format!(
            "      <arg name=\"{name}\" addressQualifier=\"{space}\" id=\"{id}\" port=\"{port}\" size=\"{bytes:#x}\" \
             offset=\"{offset:#x}\" type=\"{ty}\" hostOffset=\"0x0\" hostSize=\"{bytes:#x}\"/>\n"
        );
    }
    let xml = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<root versionMajor="1" versionMinor="6">
  <kernel name="{name}" language="ip_c" vlnv="gatecl:kernel:{name}:1.0" attributes="" preferredWorkGroupSizeMultiple="0" workGroupSize="1" interrupt="true" hwControlProtocol="{protocol}">
    <ports>
      <port name="{CONTROL}" mode="slave" range="{range:#x}" dataWidth="32" portType="addressable" base="0x0"/>
      <port name="{MEMORY}" mode="master" range="0xFFFFFFFFFFFFFFFF" dataWidth="{data_bits}" portType="addressable" base="0x0"/>
    </ports>
    <args>
{args}    </args>
  </kernel>
</root>
"#
    );
    Ok(vec![("kernel.xml", xml), ("package.tcl", SCRIPT.into())])
}

fn identifier(text: &str) -> String {
    text.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect()
}

/// The kernel's own arguments in their order, then what gatecl's driver would set by itself.
fn settings(kernel: &Kernel, is_alone: bool) -> Vec<Setting> {
    let prefix = if is_alone { String::new() } else { format!("{}_", kernel.name) };
    let setting = |name: &str, offset: Option<u32>, bytes, ty: &str| {
        let (name, offset) = (identifier(&format!("{prefix}{name}")), kernel.base + offset?);
        Some(Setting { name, offset, bytes, is_buffer: ty.ends_with('*'), ty: ty.into() })
    };
    let word = |name: String, offset| setting(&format!("gatecl_{name}"), offset, 4, "uint");
    let mut all = Vec::new();
    for arg in &kernel.args {
        let ty = identifier(arg.ty.name.trim_end_matches('*'));
        all.extend(match arg.kind() {
            ArgKind::Buffer => setting(&arg.name, arg.offset, 8, &(ty + "*")),
            ArgKind::Value => {
                setting(&arg.name, arg.offset, arg.value_size().unwrap_or(4).next_multiple_of(4), &ty)
            }
            _ => setting(&arg.name, arg.offset, 4, "uint"),
        });
    }
    for arg in &kernel.args {
        all.extend(word(format!("{}_bytes", arg.name), arg.size_offset));
        all.extend(word(format!("{}_overlaps", arg.name), arg.overlap_offset));
    }
    if let Some(printf) = &kernel.printf {
        all.extend(setting("gatecl_printf", printf.offset, 8, "void*"));
        all.extend(word("printf_bytes".into(), printf.size_offset));
    }
    for (name, offsets) in [
        ("global_size", &kernel.global_size),
        ("local_size", &kernel.local_size),
        ("num_groups", &kernel.num_groups),
        ("global_offset", &kernel.global_offset),
    ] {
        all.extend(
            offsets.iter().enumerate().filter_map(|(at, &offset)| word(format!("{name}_{at}"), Some(offset))),
        );
    }
    all.extend(word("work_dim".into(), kernel.work_dim));
    all
}
