//! Loops of very many iterations that are to be unrolled whole.
//!
//! LLVM takes time in the square of the copies that it makes at once, so such a loop is first unrolled
//! in part, and only then whole. One that would pass the limit on a kernel's size is refused.

use gatecl_ir::{Binary, Cfg, Kernel, Loop, Op, Terminator};
use gatecl_llvm::{Module, Val};

use super::Error;
use super::lower::Terminators;
use super::prepare::MOST_INSTRUCTIONS;
use super::unroll::FULLY;

const MOST_COPIES_AT_ONCE: u64 = 1024;
const FIRST_COPIES: u64 = 128;
/// LLVM leaves a longer loop as it is, and the log says so.
const MOST_ITERATIONS: u64 = 1_000_000;

fn full_request(terminator: Val) -> Option<Val> {
    terminator.metadata("llvm.loop").into_iter().find(|it| it.tag().as_deref() == Some(FULLY))
}

/// Looks at the loops that are about to be unrolled whole. Returns whether any now takes two steps.
pub fn prepare(module: &Module, kernel: &Kernel, terminators: &Terminators) -> Result<bool, Error> {
    let mut takes_two_steps = false;
    let cfg = Cfg::new(kernel);
    // How often each loop's body is copied, with the loops around it.
    let mut copies: Vec<u64> = Vec::new();
    for shape in &cfg.loops {
        let around = shape.parent.map_or(1, |parent| copies[parent.0 as usize]);
        let asked = terminators.get(&shape.latch).and_then(|&it| Some((it, full_request(it)?)));
        let own = asked.and_then(|_| iterations(kernel, shape)).unwrap_or(1);
        let all = around.saturating_mul(own);
        copies.push(all);
        let Some((terminator, request)) = asked else { continue };
        // The counter, its test and the phis fold away.
        let is_work = |value: &&gatecl_ir::Value| !matches!(kernel[**value].op, Op::Phi(_));
        let size = shape.blocks.iter().flat_map(|&block| &kernel[block].insts).filter(is_work).count();
        if all.saturating_mul(size.saturating_sub(2) as u64) > MOST_INSTRUCTIONS {
            let message = format!(
                "with this loop unrolled into {all} copies, the kernel has more than {MOST_INSTRUCTIONS} operations"
            );
            return Err(Error::at(Some(terminator), message));
        }
        if own > MOST_COPIES_AT_ONCE {
            let first = module.context().int(32).constant(FIRST_COPIES);
            let steps = [("llvm.loop.unroll.count", first), ("llvm.loop.unroll.followup_all", request)];
            let steps = steps.map(|(tag, value)| terminator.loop_property(tag, value));
            terminator.set_loop_properties(steps.into_iter(), "gatecl.long");
            takes_two_steps = true;
        }
    }
    Ok(takes_two_steps)
}

/// Of a loop that counts by a constant step between constants.
fn iterations(kernel: &Kernel, shape: &Loop) -> Option<u64> {
    let Terminator::Branch { condition, then, .. } = kernel[shape.latch].terminator else { return None };
    let Op::Compare(compare, tested, bound) = kernel[condition].op else { return None };
    let counter = match kernel[tested].op {
        Op::Binary(Binary::Add, counter, ..) => counter,
        _ => tested,
    };
    let Op::Phi(incoming) = &kernel[counter].op else { return None };
    let from = |block| Some(incoming.iter().find(|entry| entry.0 == block)?.1);
    let (start, next) = (kernel.constant(from(shape.preheader)?)?, from(shape.latch)?);
    let Op::Binary(Binary::Add, stepped, step, _) = kernel[next].op else { return None };
    if stepped != counter || ![counter, next].contains(&tested) {
        return None;
    }
    let (step, bound, bits) = (kernel.constant(step)?, kernel.constant(bound)?, kernel[counter].ty.bits());
    let values = std::iter::successors(Some(start), |&value| Binary::Add.evaluate(value, step, bits));
    let goes_on = |&value: &u128| compare.evaluate(value, bound, bits) == Some(then == shape.header);
    let repeats =
        values.skip(usize::from(tested == next)).take(MOST_ITERATIONS as usize).take_while(goes_on).count();
    Some(repeats as u64 + 1).filter(|&count| count <= MOST_ITERATIONS)
}
