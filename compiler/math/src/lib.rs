//! Math functions as hardware. It knows nothing of kernels or of clocks: each function is plain logic.
//!
//! A function unpacks its argument once, reduces it in fixed point, evaluates a short polynomial whose
//! coefficients come from a table in LUTs, and rounds once. One text serves floats and doubles.

mod exponential;
mod fixed;
mod float;
mod logarithm;
mod near_zero;
mod polynomial;
mod product;
mod roots;
mod sine;
mod tables;

use gatecl_ir::Function;
use gatecl_netlist::{Bits, Circuit, Netlist, Op, Signal};

use crate::float::Float;

fn build<'c>(function: Function, arguments: &[Signal<'c>]) -> Signal<'c> {
    let x = Float::new(arguments[0]);
    let is_double = i32::from(x.bits.width() == 64);
    match function {
        Function::Exp => exponential::exp(x, arguments[1]),
        Function::Exp2 => exponential::exp2(x),
        Function::Exp10 => exponential::exp10(x),
        Function::Erfc => exponential::erfc(x, 4 + is_double),
        Function::Log => logarithm::log(x, "log", Some("ln(2)"), 1),
        Function::Log2 => logarithm::log(x, "log2", None, 0),
        Function::Log10 => logarithm::log(x, "log10", Some("log10(2)"), 2),
        Function::Pow => logarithm::pow(x, Float::new(arguments[1])),
        Function::Sin => sine::sin(x, arguments[1]),
        Function::Rsqrt => roots::rsqrt(x),
        Function::Cbrt => roots::cbrt(x),
        Function::Tanh => near_zero::odd(x, "tanh", 4 + is_double),
        Function::Erf => near_zero::odd(x, "erf", 2 + is_double),
        Function::Atan => near_zero::odd(x, "atan", 1),
        Function::Sinh | Function::Asinh | Function::Asin | Function::Sinpi => {
            near_zero::odd(x, function.name(), 0)
        }
        Function::Expm1 | Function::Log1p => near_zero::lopsided(x, function.name()),
    }
}

/// Simplified logic with an input for each argument, and one output of `width` bits.
/// Each of its multipliers fits a DSP.
pub fn logic(function: Function, width: u32) -> Netlist {
    let circuit = Circuit::default();
    let widths = function.argument_widths(width).into_iter().zip(["x", "y"]);
    let arguments: Vec<_> = widths.map(|(width, name)| circuit.input(name, width)).collect();
    circuit.output("result", build(function, &arguments));
    let mut netlist = circuit.finish(&format!("f{width}_{}", function.name()));
    netlist.simplify().expect("a function's logic is sound");
    netlist
}

/// What the logic gives for these arguments.
pub fn evaluate(function: Function, width: u32, arguments: &[Bits]) -> Bits {
    let circuit = Circuit::default();
    let widths = function.argument_widths(width).into_iter().zip(arguments);
    let arguments: Vec<_> = widths.map(|(width, it)| circuit.op(Op::Const(it.clone()), width, &[])).collect();
    build(function, &arguments).as_constant().expect("logic on constants folds")
}
