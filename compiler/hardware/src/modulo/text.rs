//! Problems and solutions as text. A line that starts with `;` is a comment.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::de::Error as _;
use serde_json::Error;

use super::{Bound, Operation, Precedence, Problem, Resource, Solution};
use crate::attributes::{changed, expect_label, read};

#[derive(Debug, thiserror::Error)]
pub enum SyntaxError {
    #[error("line {line} is malformed: {source}")]
    Malformed { line: usize, source: Error },
    #[error("an operation reads from an earlier iteration of one that does not exist")]
    Carried,
    #[error("a resource has more operations than turns in the phases")]
    Crowded,
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "clock{}", changed(&self.clock))?;
        self.resources.iter().try_for_each(|(id, it)| writeln!(f, "resource {id}{}", changed(it)))?;
        self.operations.iter().try_for_each(|(id, it)| writeln!(f, "operation {id}{}", changed(it)))
    }
}

impl Display for Solution {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "initiation interval {}", self.interval)?;
        match self.bound {
            Some(Bound::Recurrence(id, _)) => writeln!(f, ", for the recurrence through {id}"),
            Some(Bound::Resource(id)) => writeln!(f, ", for the resource {id}"),
            None => writeln!(f),
        }?;
        self.timings.iter().try_for_each(|(id, timing)| writeln!(f, "{id} starts at {}", timing.start))
    }
}

impl FromStr for Problem {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Problem, SyntaxError> {
        let mut problem = Problem::default();
        for (line, text) in (1..).zip(text.lines()).filter(|it| !it.1.trim_start().starts_with(';')) {
            let words: Vec<&str> = text.split_whitespace().collect();
            problem.read_line(&words).map_err(|source| SyntaxError::Malformed { line, source })?;
        }
        let mut carried = problem.operations.values().filter_map(|it| it.carried);
        if !carried.all(|(source, distance)| problem.operations.is_valid(source) && distance > 0) {
            return Err(SyntaxError::Carried);
        }
        let is_before = |id, it: &Precedence| {
            problem.operations.is_valid(it.operation) && (it.distance > 0 || it.operation < id)
        };
        if !problem.operations.iter().all(|(id, it)| it.follows.iter().all(|it| is_before(id, it))) {
            return Err(SyntaxError::Carried);
        }
        let has_room = |(id, it): (_, &Resource)| {
            let uses = problem.operations.values().filter(|it| it.uses == Some(id)).count() + it.taken.len();
            problem.clock.phases == 0 && it.taken.is_empty()
                || uses <= (problem.clock.phases * it.limit) as usize
        };
        if problem.resources.iter().all(has_room) { Ok(problem) } else { Err(SyntaxError::Crowded) }
    }
}

impl Problem {
    fn read_line(&mut self, words: &[&str]) -> Result<(), Error> {
        match words {
            [] => {}
            ["clock", rest @ ..] => self.clock = read(None, rest)?,
            ["resource", label, rest @ ..] => {
                expect_label(label, self.resources.next_key())?;
                let resource = Some(read::<Resource>(None, rest)?).filter(|it| it.limit > 0);
                self.resources.push(resource.ok_or_else(|| Error::custom("a limit is at least 1"))?);
            }
            ["operation", label, rest @ ..] => {
                expect_label(label, self.operations.next_key())?;
                let is_defined = |it: &Operation| {
                    it.operands.iter().all(|&it| self.operations.is_valid(it))
                        && it.uses.is_none_or(|it| self.resources.is_valid(it))
                };
                let operation = Some(read(None, rest)?).filter(is_defined);
                self.operations
                    .push(operation.ok_or_else(|| Error::custom("it names what is not defined above"))?);
            }
            [other, ..] => return Err(Error::custom(format!("`{other}` is no keyword"))),
        }
        Ok(())
    }
}
