//! A Kria's block design, its overlay, and the folder that `xmutil` loads.

use anyhow::{Result, ensure};
use gatecl_bitstreams::Manifest;
use gatecl_boards::{BoardSpec, Link, UioMemory, card};
use gatecl_netlist::Netlist;
use gatecl_shell::top;

use super::{Files, kernel, tcl, text, vivado};

const BLOCK_DESIGN: &str = include_str!("../../../boards/amd/kria.tcl");
/// The name of the folder, and of the files in it.
const APPLICATION: &str = "gatecl";
/// A flat design: one bitstream for the whole FPGA.
const SHELL: &str = "{\n    \"shell_type\": \"XRT_FLAT\",\n    \"num_slots\": \"1\"\n}\n";

pub fn files(
    manifest: &Manifest,
    top: &Netlist,
    board: &BoardSpec,
    module: &str,
) -> Result<(Files, Vec<String>)> {
    let mut files = kernel::files(manifest, top, &format!("{}.v", top::NAME), &board.memory)?;
    let ports: Vec<_> = kernel::memory_ports(top)?.iter().map(|it| it.0).collect();
    ensure!(
        (1..=16).contains(&ports.len()),
        "the block design takes 1 to 16 memory ports, not {}",
        ports.len()
    );
    let variables = [
        ("board", module.into()),
        ("clock_mhz", board.clock_mhz.to_string()),
        ("control_address", format!("{:#x}", board.control_address.unwrap_or(0))),
        ("memory_ports", ports.join(" ")),
    ];
    files.extend([
        text("block_design.tcl", tcl(&variables, BLOCK_DESIGN)),
        text("design.bif", "all:\n{\n    [destination_device = pl] design.bit\n}\n"),
        text("overlay.dtso", overlay(board)?),
        text(&format!("{APPLICATION}/shell.json"), SHELL),
    ]);
    let commands = vec![
        format!("dtc -q -I dts -O dtb -o {APPLICATION}/{APPLICATION}.dtbo overlay.dtso"),
        vivado("package.tcl", board),
        vivado("block_design.tcl", board),
        format!("bootgen -image design.bif -arch zynqmp -o {APPLICATION}/{APPLICATION}.bit.bin -w"),
    ];
    Ok((files, commands))
}

fn overlay(board: &BoardSpec) -> Result<String> {
    let (name, buffer) = match &board.link {
        Some(Link::Uio(gatecl_boards::Uio { name, memory: UioMemory::UDmaBuf(buffer), .. })) => {
            (name, buffer)
        }
        _ => anyhow::bail!("[project.kria] needs [link.uio], with its memory in a `u_dma_buf`"),
    };
    for word in [name, buffer] {
        let is_plain = word.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
        ensure!(is_plain && !word.is_empty(), "`{word}` cannot be a name in a device tree");
    }
    let cells = |number: u64| format!("{:#x} {:#x}", number >> 32, number as u32);
    let address = board.control_address.unwrap_or(0);
    let (control, shell) = (cells(address), cells(address + u64::from(card::SHELL_IN_TOP)));
    let (control_bytes, shell_map, bytes) = (card::SHELL_IN_TOP, card::SHELL_MAP, cells(board.memory.bytes));
    let hertz = u64::from(board.clock_mhz) * 1_000_000;
    Ok(format!(
        r#"/dts-v1/;
/plugin/;

&fpga_full {{
    firmware-name = "{APPLICATION}.bit.bin";
    /* pl_resetn0 to pl_resetn3 */
    resets = <&zynqmp_reset 116>, <&zynqmp_reset 117>, <&zynqmp_reset 118>, <&zynqmp_reset 119>;
}};

&amba {{
    #address-cells = <2>;
    #size-cells = <2>;

    /* All ports into the processor, and HPM0 and HPM1 out of it, have 128 bits. */
    afi0 {{
        compatible = "xlnx,afi-fpga";
        config-afi = <0 0>, <1 0>, <2 0>, <3 0>, <4 0>, <5 0>, <6 0>, <7 0>, <8 0>, <9 0>, <10 0>, <11 0>,
                     <12 0>, <13 0>, <14 0xa00>, <15 0x000>;
    }};

    /* pl_clk0 */
    clocking0 {{
        compatible = "xlnx,fclk";
        #clock-cells = <0>;
        clocks = <&zynqmp_clk 71>;
        clock-output-names = "fabric_clk";
        assigned-clocks = <&zynqmp_clk 71>;
        assigned-clock-rates = <{hertz}>;
    }};

    {name}@{address:x} {{
        compatible = "generic-uio";
        reg = <{control} 0x0 {control_bytes:#x}>, <{shell} 0x0 0x1000>;
        reg-names = "control", "{shell_map}";
        /* pl_ps_irq0, while it is high */
        interrupt-parent = <&gic>;
        interrupts = <0 89 4>;
    }};

    {name}-memory {{
        compatible = "ikwzm,u-dma-buf";
        device-name = "{buffer}";
        size = <{bytes}>;
    }};
}};
"#
    ))
}
