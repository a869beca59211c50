//! A kernel and its choices to a scheduled graph. The result depends on nothing else.

use gatecl_boards::BoardSpec;

use crate::convert::{Input, convert};
use crate::error::Error;
use crate::graph::{Choices, Graph};
use crate::passes::{PASSES, Pass};
use crate::schedule::Schedule;

pub struct Lowered {
    pub graph: Graph,
    pub schedule: Schedule,
}

/// `show` gets the name and the text of each step's result.
pub fn lower(
    input: Input,
    choices: &Choices,
    mut show: impl FnMut(&str, &dyn Fn() -> String),
) -> Result<Lowered, Error> {
    let mut graph = start(input, choices)?;
    show("convert", &|| graph.to_string());
    for pass in PASSES {
        pass.run(&mut graph, input.board)?;
        show(pass.name, &|| graph.to_string());
    }
    let schedule = Schedule::new(&graph, input.board)?;
    show("schedule", &|| schedule.text(&graph));
    Ok(Lowered { graph, schedule })
}

/// The graph before any pass.
pub fn start(input: Input, choices: &Choices) -> Result<Graph, Error> {
    let graph = convert(input, choices);
    graph.verify().map_err(|source| crate::passes::BrokenPass { pass: "convert", source })?;
    Ok(graph)
}

pub fn run(passes: &[Pass], graph: &mut Graph, board: &BoardSpec) -> Result<(), Error> {
    Ok(passes.iter().try_for_each(|pass| pass.run(graph, board))?)
}
