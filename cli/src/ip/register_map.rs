//! The design's ports and registers, as Markdown.

use std::fmt::Write;

use super::description::{Argument, Description, Entry, Kind};

pub fn text(design: &Description) -> String {
    let mut text = format!(
        "# {}\n\nWritten by gatecl.\n\n## Ports\n\n| port | direction | bits |\n| --- | --- | --: |\n",
        design.name
    );
    let clock = [(gatecl_netlist::CLOCK.to_owned(), 1)];
    let inputs = clock.iter().chain(&design.inputs).map(|it| (it, "in"));
    let mut ports: Vec<_> = inputs.chain(design.outputs.iter().map(|it| (it, "out"))).collect();
    ports.sort();
    ports
        .iter()
        .for_each(|((name, bits), direction)| _ = writeln!(text, "| `{name}` | {direction} | {bits} |"));
    text += "\n`ap_rst_n` is synchronous, and resets when low. Hold it for 16 cycles.\n";
    if !design.streams.is_empty() {
        text += "`ap_idle` is high while every kernel waits, and no item moves. `fault_code` is 0, or until a reset:\n\n";
        text += &faults(design.autorun.iter().flat_map(|it| &it.faults));
    }
    if design.has_control_port {
        let alignment = design.alignment;
        _ = writeln!(
            text,
            "\n## Registers\n\nEach has 32 bits. A buffer starts at a multiple of {alignment} bytes."
        );
        design.hash.iter().for_each(|[offset, hash]| {
            _ = writeln!(text, "The one at {offset:#06x} reads {hash:#010x}, the design's hash.")
        });
        design.kernels.iter().for_each(|it| text += &table(it, launch_registers(it)));
        design.autorun.iter().for_each(|it| text += &table(it, Vec::new()));
    }
    text
}

type Row = (u32, &'static str, String);

fn launch_registers(kernel: &Entry) -> Vec<Row> {
    let fixed = [
        (0x0, "read, write", "control: bit 0 starts; 1 is done, until it is read; 2 is idle"),
        (0x4, "read, write", "1 lets the kernel drive `interrupt`"),
        (0x8, "read, write", "1 makes its end an interrupt"),
        (0xc, "read, write", "1 while that is pending; writing 1 toggles it"),
    ];
    let mut rows: Vec<Row> = fixed.map(|(offset, access, meaning)| (offset, access, meaning.into())).into();
    let mut add =
        |offset: u32, access, meaning: String| rows.extend((offset > 0).then_some((offset, access, meaning)));
    for Argument { identifier: name, offset, kind, .. } in &kernel.args {
        match *kind {
            Kind::Buffer { size_offset, overlap_offset, .. } => {
                add(*offset, "write", format!("the address of `{name}`, in 64 bits"));
                add(size_offset, "write", format!("the bytes of `{name}`"));
                add(overlap_offset, "write", format!("1 if `{name}` overlaps another buffer"));
            }
            Kind::Local { .. } => add(*offset, "write", format!("the bytes of `{name}`, which is `local`")),
            Kind::Value { bytes, .. } => add(*offset, "write", format!("`{name}`, of {bytes} bytes")),
        }
    }
    for (dimension, offsets) in kernel.range.iter().enumerate() {
        for (&offset, name) in
            offsets.iter().zip(["global size", "local size", "number of groups", "global offset"])
        {
            add(offset, "write", format!("the {name} in dimension {dimension}"));
        }
    }
    add(kernel.work_dim, "write", "the number of dimensions".into());
    add(kernel.stop, "write", "1 ends the launch".into());
    add(kernel.contended, "write", "1 if another launch may use its buffers".into());
    add(kernel.cycles, "read", "the cycles of the launch, in 64 bits".into());
    rows
}

fn table(kernel: &Entry, mut rows: Vec<Row>) -> String {
    let codes = [
        (kernel.fault, "0, or the code of a fault"),
        (kernel.waiting, "0, or while all kernels wait, the code of its channel"),
    ];
    rows.extend(
        codes.into_iter().filter(|it| it.0 > 0).map(|(offset, meaning)| (offset, "read", meaning.into())),
    );
    rows.sort();
    let row = |(offset, access, meaning): &Row| {
        format!("| {:#06x} | {access} | {meaning} |\n", kernel.base + offset)
    };
    let (rows, faults) = (String::from_iter(rows.iter().map(row)), faults(kernel.faults.iter()));
    format!(
        "\n### Kernel `{}`\n\n| offset | access | meaning |\n| --- | --- | --- |\n{rows}\n{faults}",
        kernel.identifier
    )
}

/// As a block of code, in which a file's name stays text.
fn faults<'a>(sentences: impl Iterator<Item = &'a String>) -> String {
    (1..)
        .zip(sentences)
        .map(|(code, it): (u32, _)| format!("    {code}: {}\n", it.replace(char::is_control, " ")))
        .collect()
}
