//! Finds the one channel that each transfer means, and the kernel at each end of it.

use std::fmt::Write;

use gatecl_bitstreams::Stream;
use gatecl_ir::{Channel, Kernel, Location, Op, Space, Type, Value};
use rustc_hash::FxHashMap;

use super::Declared;
use crate::Error;
use crate::output::Output;

/// Until now a transfer names its channel by an address in a `global` variable, which nothing else has.
/// Gives the channels as the manifest lists them.
pub fn number(output: &mut Output, declared: &[Declared]) -> Result<Vec<gatecl_bitstreams::Channel>, Error> {
    let (mut numbers, mut listed) = (FxHashMap::default(), Vec::new());
    let mut kernels = std::mem::take(&mut output.program.kernels);
    for kernel in &mut kernels {
        for value in kernel.values() {
            let Op::Transfer { channel, received, .. } = kernel[value].op else { continue };
            let (name, array) =
                element(kernel, channel, declared).map_err(|it| output.error(kernel[value].at, it))?;
            let number = *numbers.entry(name.clone()).or_insert(listed.len());
            if number == listed.len() {
                let (&Declared { item_bytes, depth, .. }, at) = (array, output.locate(array.place.clone()));
                // Each of an array has a port of its own, as in `rx_0`.
                let indices = name[array.symbol.len()..].replace('[', "_").replace(']', "");
                let stream = array.stream.clone().map(|it| Stream { name: it.name + &indices, ..it });
                let is_stream = stream.is_some();
                output.program.channels.push(Channel {
                    name: name.clone(),
                    item_bytes,
                    depth,
                    is_stream,
                    at,
                });
                listed.push(gatecl_bitstreams::Channel {
                    name: name.clone(),
                    item_bytes,
                    depth,
                    writer: None,
                    reader: None,
                    stream,
                });
            }
            let (end, verb) = if received > 0 {
                (&mut listed[number].reader, "read")
            } else {
                (&mut listed[number].writer, "write")
            };
            if let Some(other) = end.replace(kernel.name.clone()).filter(|other| *other != kernel.name) {
                let message = format!(
                    "`{other}` and `{}` both {verb} the channel `{name}`, and only one kernel may",
                    kernel.name
                );
                return Err(output.error(kernel[value].at, message));
            }
            let constant = kernel.add_inst(Op::Const(number as u128), Type::Int(32), Location::default());
            kernel[value].op.map_operands(|operand| if operand == channel { constant } else { operand });
        }
        if kernel.variables.iter().any(|it| it.space == Space::Global) {
            kernel.simplify();
        }
        if let Some(misused) = kernel.variables.iter().find(|it| it.space == Space::Global) {
            let message = format!(
                "`{}` is a channel, which only the functions that read and write one can use",
                misused.name
            );
            return Err(output.error(misused.at, message));
        }
    }
    output.program.kernels = kernels;
    let mut ports = FxHashMap::default();
    for (entry, Channel { name, at, .. }) in listed.iter().zip(&output.program.channels) {
        if let Some(Stream { name: port, .. }) = &entry.stream {
            let cause = match ports.insert(port.to_ascii_lowercase(), name) {
                Some(other) => format!("the channels `{other}` and `{name}` both have the port `{port}`"),
                None if entry.writer.is_none() || entry.reader.is_none() => continue,
                None => format!("kernels both read and write `{name}`, and a channel with `io` goes one way"),
            };
            return Err(output.error(*at, cause));
        }
        for (_, verb) in
            [(&entry.writer, "writes"), (&entry.reader, "reads")].iter().filter(|it| it.0.is_none())
        {
            let file = &output.program.files[at.file as usize];
            _ = writeln!(
                output.warnings,
                "{file}:{}: warning: no kernel {verb} the channel `{name}`",
                at.line
            );
        }
    }
    Ok(listed)
}

#[derive(Debug, thiserror::Error)]
enum NoChannel {
    #[error("this must name one channel, which is declared at program scope")]
    Undeclared,
    #[error("the index into the channels `{0}` must be a constant once loops are unrolled")]
    VariableIndex(String),
    #[error("the index {index} is outside the channels `{symbol}`")]
    Outside { index: i64, symbol: String },
}

/// The channel at an address: its name with its indices, and its declaration.
fn element<'a>(
    kernel: &Kernel,
    mut address: Value,
    declared: &'a [Declared],
) -> Result<(String, &'a Declared), NoChannel> {
    let mut offset = Some(0u64);
    while let Op::Offset(base, bytes) = kernel[address].op {
        (address, offset) = (base, offset.zip(kernel.constant(bytes)).map(|(a, b)| a.wrapping_add(b as u64)));
    }
    let variable = match kernel[address].op {
        Op::Variable(index) => Some(&kernel.variables[index as usize]).filter(|it| it.space == Space::Global),
        _ => None,
    };
    let array = declared.iter().find(|it| variable.is_some_and(|variable| variable.name == it.symbol));
    let array = array.ok_or(NoChannel::Undeclared)?;
    let symbol = &array.symbol;
    let offset = offset.ok_or_else(|| NoChannel::VariableIndex(symbol.clone()))?;
    let (mut rest, mut indices) = (offset / u64::from(array.item_bytes), String::new());
    for &length in array.dimensions.iter().rev() {
        let length = u64::from(length.max(1));
        (indices, rest) = (format!("[{}]{indices}", rest % length), rest / length);
    }
    match rest {
        0 => Ok((format!("{symbol}{indices}"), array)),
        _ => Err(NoChannel::Outside {
            index: offset as i64 / i64::from(array.item_bytes),
            symbol: symbol.clone(),
        }),
    }
}
