//! From a program to its design.

use gatecl_bitstreams::Manifest;
use gatecl_boards::BoardSpec;
use gatecl_ir::Program;
use gatecl_netlist::Netlist;

use crate::convert::Input;
use crate::error::Error;
use crate::explore::{Budget, explore};
use crate::lower::{Lowered, lower};
use crate::report::{self, Report, Resources};
use crate::{emit, estimate, limits};

pub struct Design {
    pub netlist: Netlist,
    pub report: Report,
}

/// Gets a file's name, and the means to make its text.
pub type Dump<'a> = &'a mut dyn FnMut(&str, &dyn Fn() -> String);

/// `manifest` lists the program's kernels in order, and gains their registers, limits and faults.
/// `dump` gets each kernel's graph after each pass.
pub fn compile(
    program: &Program,
    board: &BoardSpec,
    manifest: &mut Manifest,
    dump: Option<Dump>,
) -> Result<Design, Error> {
    let inputs = || program.kernels.iter().map(|kernel| Input { kernel, channels: &program.channels, board });
    if let Some((at, source)) = inputs().find_map(limits::refusal) {
        return Err(Error::Refused { file: program.file(at).into(), line: at.line, source });
    }
    let kernels: Vec<Lowered> =
        inputs().map(|it| explore(it, Budget::whole(board))).collect::<Result<_, _>>()?;
    if let Some(dump) = dump {
        for (input, explored) in inputs().zip(&kernels) {
            let mut steps = 0..;
            lower(input, &explored.graph.choices, |step, text| {
                dump(&format!("{}-{:02}-{step}.txt", input.kernel.name, steps.next().unwrap_or(0)), text)
            })?;
        }
    }

    let mut netlist = emit::design(program, &kernels, board.memory, manifest);
    netlist
        .simplify()
        .map_err(|error| netlist.check_limits().map_or_else(Error::TooLarge, |()| Error::Netlist(error)))?;
    let estimates: Vec<_> = kernels.iter().map(|it| estimate::of_kernel(it, &board.memory)).collect();
    let report = Report {
        format: report::FORMAT,
        board: board.name.clone(),
        kernels: kernels
            .iter()
            .zip(&estimates)
            .map(|(it, &area)| report::kernel(it, area, program, &board.memory))
            .collect(),
        resources: netlist.area().into(),
        estimated_resources: (estimate::of_design(&program.channels) + estimates.into_iter().sum()).into(),
        available_resources: Resources::of(board),
    };
    Ok(Design { netlist, report })
}
