//! Reads the text form. A line that starts with `;` is a comment.

use std::str::FromStr;

use gatecl_ir::{Function, Location};
use gatecl_netlist::{Bits, MAX_WIDTH, Op};
use rustc_hash::FxHashMap;
use serde::de::Error as _;
use serde_json::{Error, Result, Value, from_value};

use crate::attributes::{self, Attributes, KIND, expect_label, read};
use crate::graph::{
    AccessId, BrokenRule, Choices, Graph, Header, Kind, NodeId, Object, Operands, Scope, ScopeId, TOP,
};

#[derive(Debug, thiserror::Error)]
pub enum SyntaxError {
    #[error("line {line} is malformed: {source}")]
    Malformed { line: usize, source: Error },
    #[error(transparent)]
    BrokenRule(#[from] BrokenRule),
}

impl FromStr for Graph {
    type Err = SyntaxError;

    fn from_str(text: &str) -> std::result::Result<Graph, SyntaxError> {
        let mut parser =
            Parser { graph: Graph { scope: TOP, ..Graph::default() }, labels: FxHashMap::default() };
        parser.graph.scopes.push(Scope::default());
        for (line, text) in (1..).zip(text.lines()).filter(|it| !it.1.trim_start().starts_with(';')) {
            parser
                .line(text.split_whitespace().collect())
                .map_err(|source| SyntaxError::Malformed { line, source })?;
        }
        parser.graph.verify()?;
        Ok(parser.graph)
    }
}

struct Parser<'t> {
    graph: Graph,
    labels: FxHashMap<&'t str, NodeId>,
}

fn location(word: &str) -> Option<Location> {
    let (file, line) = word.strip_prefix('@')?.split_once(':')?;
    Some(Location { file: file.parse().ok()?, line: line.parse().ok()? })
}

fn width(word: &str) -> Result<u32> {
    let width = word.strip_prefix('i').and_then(|bits| bits.parse().ok());
    width
        .filter(|it| (1..=MAX_WIDTH).contains(it))
        .ok_or_else(|| Error::custom(format!("`{word}` is no width")))
}

fn number(text: &str) -> Option<Bits> {
    let Some(digits) = text.strip_prefix("0x") else { return text.parse::<u128>().ok().map(Bits::from) };
    let word = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    Some(Bits::from_words(&digits.as_bytes().rchunks(16).map(word).collect::<Option<Vec<_>>>()?))
}

impl<'t> Parser<'t> {
    fn line(&mut self, mut words: Vec<&'t str>) -> Result<()> {
        let at = words.pop_if(|word| location(word).is_some()).and_then(location).unwrap_or_default();
        let graph = &mut self.graph;
        graph.at = at;
        match words[..] {
            [] => {}
            ["kernel", ref rest @ ..] => {
                graph.header = Header { at, ..read(None, rest)? };
                graph.scopes[TOP].at = at;
            }
            ["object", label, storage, ref rest @ ..] => {
                expect_label(label, graph.objects.next_key())?;
                graph.objects.push(Object { at, ..read(Some(storage), rest)? });
            }
            ["scope", label, ref rest @ ..] => {
                expect_label(label, graph.scopes.next_key())?;
                let scope: Scope = read(None, rest)?;
                let depth = scope.parent.and_then(|it| graph.scopes.get(it)).map_or(0, |it| it.depth + 1);
                graph.scopes.push(Scope { at, depth, ..scope });
            }
            ["choose", ref rest @ ..] => match rest.first().and_then(|&it| from_value(it.into()).ok()) {
                Some(object) => *graph.choices.memory_mut(object) = read(None, &rest[1..])?,
                None => {
                    graph.choices = Choices { memories: graph.choices.memories.clone(), ..read(None, rest)? }
                }
            },
            [scope] if scope.ends_with(':') => {
                graph.scope = from_value::<ScopeId>(scope.trim_end_matches(':').into())?
            }
            [label, bits, "=", keyword, ref rest @ ..] => {
                let node = self.node(keyword, rest, width(bits)?)?;
                self.labels.insert(label, node);
                if let Some((name, _)) = label.trim_start_matches('%').rsplit_once('.') {
                    self.graph.name(node, &name.into());
                }
            }
            [keyword, ref rest @ ..] => _ = self.node(keyword, rest, 0)?,
        }
        Ok(())
    }

    fn operand(&mut self, word: &str) -> Result<NodeId> {
        let unknown = || Error::custom(format!("`{word}` is neither a constant nor defined above"));
        match word.split_once(':') {
            Some((value, bits)) => {
                Ok(self.graph.wide_constant(width(bits)?, number(value).ok_or_else(unknown)?))
            }
            None => self.labels.get(word).copied().ok_or_else(unknown),
        }
    }

    fn node(&mut self, keyword: &str, words: &[&str], width: u32) -> Result<NodeId> {
        if let ("call", [name, operands @ ..]) = (keyword, words) {
            let function =
                Function::named(name).ok_or_else(|| Error::custom(format!("`{name}` is no function")))?;
            let operands = operands.iter().map(|word| self.operand(word)).collect::<Result<_>>()?;
            return Ok(self.graph.add(Kind::Call { function, operands }, width));
        }
        let last = words.last().map(|word| attributes::read_word(word)).unwrap_or_default();
        let (op, operands) = match (keyword, &last.0[..]) {
            ("slice", "low") => (Some(Op::Slice { low: from_value(last.1)? }), &words[..words.len() - 1]),
            ("extract", "stride") => {
                (Some(Op::Extract { stride: from_value(last.1)? }), &words[..words.len() - 1])
            }
            _ => (Op::without_numbers().find(|op| op.mnemonic() == keyword), words),
        };
        if let Some(op) = op {
            let operands: Operands = operands.iter().map(|word| self.operand(word)).collect::<Result<_>>()?;
            let widths: Vec<u32> = operands.iter().map(|&it| self.graph.width(it)).collect();
            if !op.fits(width, &widths) {
                return Err(Error::custom(format!("`{keyword}` cannot give {width} bits from {widths:?}")));
            }
            return Ok(self.graph.add(Kind::Op { op, operands }, width));
        }
        let label = words.first().filter(|&&it| from_value::<AccessId>(it.into()).is_ok());
        let mut attributes = Attributes::from_iter([(KIND.into(), keyword.into())]);
        for word in &words[usize::from(label.is_some())..] {
            let (key, mut value) = attributes::read_word(word);
            if let Some(operand) = value
                .as_str()
                .filter(|it| it.starts_with('%') || it.starts_with(char::is_numeric) && it.contains(":i"))
            {
                value = Value::from(self.operand(operand)?.to_string());
            }
            attributes.insert(key, value);
        }
        Ok(match label {
            Some(label) => {
                expect_label(label, self.graph.accesses.next_key())?;
                self.graph.add_access(attributes::into(attributes, Some(Default::default()))?, width)
            }
            None => self.graph.add(attributes::into(attributes, None)?, width),
        })
    }
}
