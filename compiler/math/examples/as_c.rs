//! Prints each function's logic as C, operator for operator, for `tests/math` to run on billions of inputs.

use gatecl_ir::Function;
use gatecl_netlist::{Driver, Net, Netlist, Op};

/// The narrowest that the host's vectors have, or else the narrowest that Clang has.
fn holder(width: u32) -> u32 {
    width.next_power_of_two().max(32)
}

fn unsigned(width: u32) -> String {
    format!("unsigned _BitInt({})", holder(width))
}

fn expression(logic: &Netlist, op: &Op, width: u32, operands: &[Net]) -> String {
    let width_of = |at: usize| logic.width(operands[at]);
    let plain = |at: usize| format!("n{}", operands[at].0);
    let widened = |at: usize| format!("({}){}", unsigned(width), plain(at));
    let signed = |at: usize| {
        let spare = holder(width_of(at)) - width_of(at);
        format!("((_BitInt({}))({} << {spare}) >> {spare})", holder(width_of(at)), plain(at))
    };
    let infix = |symbol: &str| format!("{} {symbol} {}", plain(0), plain(1));
    let shift = |symbol: &str| format!("{} < {} ? {} : 0", plain(1), width_of(0), infix(symbol));
    match *op {
        Op::Const(ref bits) => format!("0x{bits:x}uwb"),
        Op::Not => format!("~{}", plain(0)),
        Op::And => infix("&"),
        Op::Or => infix("|"),
        Op::Xor => infix("^"),
        Op::Add => infix("+"),
        Op::Sub => infix("-"),
        Op::Eq => infix("=="),
        Op::Ult => infix("<"),
        Op::Slt => format!("{} < {}", signed(0), signed(1)),
        Op::Mul { signed: true } => format!("({0}){1} * ({0}){2}", unsigned(width), signed(0), signed(1)),
        Op::Mul { signed: false } => format!("{} * {}", widened(0), widened(1)),
        Op::Shl => shift("<<"),
        Op::LShr | Op::Extract { stride: 1 } => shift(">>"),
        Op::Extract { stride } => {
            let table = logic.constant(operands[0]).expect("it is a table");
            let entry = |index: u32| {
                let bits: gatecl_netlist::Bits =
                    (0..width).map(|at| table.bit(index * stride + at)).collect();
                format!("0x{bits:x}uwb,")
            };
            let entries: String = (0..1 << width_of(1)).map(entry).collect();
            format!("({{ static const {} table[] = {{{entries}}}; table[{}]; }})", unsigned(width), plain(1))
        }
        Op::Mux => format!("{} ? {} : {}", plain(0), plain(1), plain(2)),
        Op::Slice { low } => format!("{} >> {low}", plain(0)),
        Op::Concat => {
            let low = |at: usize| (0..at).map(width_of).sum::<u32>();
            let parts = (0..operands.len()).map(|at| format!("{} << {}", widened(at), low(at)));
            parts.collect::<Vec<_>>().join(" | ")
        }
        Op::Replicate if width_of(0) == 1 => format!("-{}", widened(0)),
        Op::ZExt => plain(0),
        Op::SExt => signed(0),
        Op::LeadingZeros => {
            format!("__builtin_clzg({0}, {1}) - ({1} - {2})", plain(0), holder(width_of(0)), width_of(0))
        }
        _ => unreachable!("no function has {op:?}"),
    }
}

fn print(function: Function, width: u32) {
    let logic = gatecl_math::logic(function, width);
    let real = if width == 32 { "float" } else { "double" };
    let parameter = |port: &gatecl_netlist::Port| {
        format!("{} {}", if logic.width(port.net) == 1 { "_Bool" } else { real }, port.name)
    };
    let parameters: Vec<_> = logic.inputs.iter().map(parameter).collect();
    println!("{real} __gatecl_math_{}({}) {{", logic.name, parameters.join(", "));
    for (net, node) in (0..).map(Net).zip(&logic.nets) {
        let (ty, spare) = (unsigned(node.width), holder(node.width) - node.width);
        let value = match (&node.driver, logic.inputs.iter().find(|it| it.net == net)) {
            // A table stands where it is read.
            (Driver::Op(Op::Const(_), _), _) if node.width > 256 => continue,
            (Driver::Op(op, operands), _) => expression(&logic, op, node.width, operands),
            (_, Some(port)) if node.width == 1 => port.name.clone(),
            (_, port) => format!("__builtin_bit_cast({ty}, {})", port.expect("it has no state").name),
        };
        println!("    {ty} n{} = ({ty})({value}) & ~({ty})0 >> {spare};", net.0);
    }
    println!("    return __builtin_bit_cast({real}, n{});\n}}", logic.outputs[0].net.0);
}

fn main() {
    Function::ALL.iter().for_each(|&function| [32, 64].into_iter().for_each(|width| print(function, width)));
}
