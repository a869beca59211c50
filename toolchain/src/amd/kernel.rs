//! Describes a design to Vivado and Vitis, as an RTL kernel.

use anyhow::{Result, ensure};
use gatecl_bitstreams::{ArgKind, Channel, Kernel, Manifest, Stream};
use gatecl_boards::{BoardSpec, Memory, card};
use gatecl_netlist::Netlist;

use super::{Files, tcl, text};

const SCRIPT: &str = include_str!("../../../boards/amd/package.tcl");
const CONTROL: &str = "s_axi_control";
/// The `addressQualifier` of an argument that is a stream.
const STREAM_SPACE: u8 = 4;
/// Vitis links only ports that an argument names. In gatecl's top, those arguments lie where nothing else does.
const PORT_ARGUMENTS: u32 = card::SHELL_IN_TOP + 0x100;

/// A register, which Vitis sees as an argument.
struct Setting {
    name: String,
    offset: u32,
    bytes: u32,
    is_buffer: bool,
    ty: String,
}

/// For the design alone; nothing for others' RTL, or for a board that open tools route.
pub fn bare_files(manifest: &Manifest, design: &Netlist) -> Result<Files> {
    let board = BoardSpec::built_in().find(|board| manifest.board.as_ref() == Some(&board.name));
    let is_generated = manifest.hardware.as_ref().is_some_and(|it| it.hash.is_some() && it.rtl.is_empty());
    if !is_generated || board.as_ref().is_some_and(|board| board.is_routed()) {
        return Ok(Vec::new());
    }
    files(manifest, design, "design.v", &board.unwrap_or_else(BoardSpec::reference).memory)
}

/// Each one's name, and the bits of its data.
pub(super) fn memory_ports(netlist: &Netlist) -> Result<Vec<(&str, u32)>> {
    let ports =
        netlist.inputs.iter().filter_map(|it| Some((it.name.strip_suffix("_RDATA")?, netlist.width(it.net))));
    let mut ports: Vec<_> = ports.filter(|it| it.0.starts_with("m_axi")).collect();
    ports.sort_by_key(|it| (it.0.len(), it.0));
    for (name, _) in &ports {
        ensure!(identifier(name) == *name, "Vivado takes no port named `{name}`");
    }
    Ok(ports)
}

/// `kernel.xml` and `package.tcl`, for the Verilog in `source`.
pub(super) fn files(manifest: &Manifest, netlist: &Netlist, source: &str, memory: &Memory) -> Result<Files> {
    let address = netlist.inputs.iter().find(|port| port.name == format!("{CONTROL}_ARADDR"));
    ensure!(address.is_some() || manifest.has_streams(), "the design has no control port");
    let (name, ports) = (identifier(&netlist.name), memory_ports(netlist)?);
    let is_alone = manifest.kernels.len() == 1;
    let first = ports.first().map_or(CONTROL, |it| it.0);
    let own = manifest.kernels.iter().flat_map(|kernel| settings(kernel, is_alone));
    let own = own.map(|it| (if it.is_buffer { first } else { CONTROL }, it));
    let of_port = |(index, &(port, _)): (u32, _)| {
        let (name, offset) = (format!("gatecl_port{index}"), PORT_ARGUMENTS + 8 * index);
        (port, Setting { name, offset, bytes: 8, is_buffer: true, ty: "void*".into() })
    };
    let of_ports = (0..).zip(&ports).filter(|_| name == gatecl_shell::top::NAME).map(of_port);

    let of_streams = manifest.streams().map(|(_, stream)| {
        let setting =
            Setting { name: stream.name.clone(), offset: 0, bytes: 4, is_buffer: false, ty: "void*".into() };
        (STREAM_SPACE, (&*stream.name, setting))
    });
    let all = own.chain(of_ports).map(|it| (u8::from(it.1.is_buffer), it)).chain(of_streams);

    let mut args = String::new();
    for (id, (space, (port, Setting { name, offset, bytes, ty, .. }))) in all.enumerate() {
        args += &format!(
            "      <arg name=\"{name}\" addressQualifier=\"{space}\" id=\"{id}\" port=\"{port}\" size=\"{bytes:#x}\" \
             offset=\"{offset:#x}\" type=\"{ty}\" hostOffset=\"0x0\" hostSize=\"{bytes:#x}\"/>\n"
        );
    }
    let master = |(port, bits): &(&str, u32)| {
        format!(
            "      <port name=\"{port}\" mode=\"master\" range=\"0xFFFFFFFFFFFFFFFF\" dataWidth=\"{bits}\" \
             portType=\"addressable\" base=\"0x0\"/>\n"
        )
    };
    let control = address.map(|it| {
        let range = 1u64 << netlist.width(it.net).min(32);
        format!(
            "      <port name=\"{CONTROL}\" mode=\"slave\" range=\"{range:#x}\" dataWidth=\"32\" \
             portType=\"addressable\" base=\"0x0\"/>\n"
        )
    });
    let stream = |(channel, Stream { name, signals, .. }): (&Channel, &Stream)| {
        let mode = if channel.reader.is_some() { "read_only" } else { "write_only" };
        let bits = signals.iter().find(|it| it.name == Stream::DATA).map_or(0, |it| it.bits);
        format!("      <port name=\"{name}\" mode=\"{mode}\" dataWidth=\"{bits}\" portType=\"stream\"/>\n")
    };
    let buses: String =
        control.into_iter().chain(ports.iter().map(master)).chain(manifest.streams().map(stream)).collect();
    // XRT opens no kernel that lacks a handshake. Of several kernels, the first one's is at offset 0.
    let (interrupt, protocol) =
        (address.is_some(), if address.is_some() { "ap_ctrl_hs" } else { "ap_ctrl_none" });
    let xml = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<root versionMajor="1" versionMinor="6">
  <kernel name="{name}" language="ip_c" vlnv="gatecl:kernel:{name}:1.0" attributes="" preferredWorkGroupSizeMultiple="0" workGroupSize="1" interrupt="{interrupt}" hwControlProtocol="{protocol}">
    <ports>
{buses}    </ports>
    <args>
{args}    </args>
  </kernel>
</root>
"#
    );
    let is_generated = manifest.hardware.as_ref().is_some_and(|it| it.hash.is_some() && it.rtl.is_empty());
    let variables = [
        ("top", name),
        ("source", source.into()),
        (
            "other_ports",
            Vec::from_iter(
                address.map(|_| CONTROL).into_iter().chain(manifest.streams().map(|it| &*it.1.name)),
            )
            .join(" "),
        ),
        ("memory_ports", ports.iter().map(|it| it.0).collect::<Vec<_>>().join(" ")),
        ("bursts_in_flight", memory.bursts_in_flight.min(64).to_string()),
        ("burst_beats", if is_generated { memory.burst_beats.max(2) } else { 256 }.to_string()),
        ("narrow_bursts", u8::from(!is_generated).to_string()),
    ];
    Ok(vec![text("kernel.xml", xml), text("package.tcl", tcl(&variables, SCRIPT))])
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
