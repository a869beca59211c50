//! `max_cycles`: which boards its keys name, and which of them holds for the board at hand.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Result, bail};
use gatecl_boards::{BoardError, BoardSpec};

use super::file::Case;
use super::node::{Node, Text};
use crate::files;

pub struct Budget<'a> {
    pub node: Node<'a>,
    /// As `--board` takes it, or a board's name. `None` for any.
    key: Option<&'a str>,
    pub cycles: u64,
}

/// How closely a key names a board: by its file, and as a simulation. The closest key holds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Closeness {
    is_simulation: bool,
    is_file: bool,
}

pub fn read<'a>(node: Node<'a>) -> Result<Vec<Budget<'a>>> {
    let budget = |key, node: Node<'a>| Ok(Budget { key, cycles: node.whole(1, u64::MAX)?, node });
    if !node.value.is_table() {
        return Ok(vec![budget(None, node)?]);
    }
    node.entries()?.map(|(key, node)| budget(Some(key), node)).collect()
}

/// Gives each case its `budget` for `board`. A key that names no board is a mistake.
pub fn choose(cases: &mut [Case], board: &BoardSpec) -> Result<()> {
    let mut known = HashMap::from([(None, Some(Closeness::default()))]);
    for case in cases {
        for Budget { node, key, .. } in &case.max_cycles {
            if let Some(text) = key.filter(|_| !known.contains_key(key)) {
                known.insert(*key, closeness(text, node.file, board).map_err(|cause| node.mistake(cause))?);
            }
        }
        let ranked = case.max_cycles.iter().filter_map(|it| Some((known[&it.key]?, it)));
        let chosen = ranked.max_by_key(|(closeness, it)| (*closeness, Reverse(it.cycles)));
        case.budget = chosen.map(|(_, it)| Budget { node: it.node.clone(), ..*it });
    }
    Ok(())
}

/// `None` if the key names another board.
fn closeness(key: &str, file: &Text, board: &BoardSpec) -> Result<Option<Closeness>> {
    let name = key.strip_prefix(gatecl_devices::SIMULATED).unwrap_or(key);
    let wants_simulation = name != key;
    let beside = file.beside(name);
    let (is_same, is_file) = if name == board.name {
        (true, false)
    } else if BoardSpec::built_in().any(|it| it.name == name) {
        (false, false)
    } else {
        match BoardSpec::find(beside.to_str().filter(|_| beside.is_file()).unwrap_or(name)) {
            Ok(named) => (named.simulated() == board.clone().simulated(), true),
            Err(_) if is_described_beside(name, file) => (false, false),
            Err(unknown @ BoardError::Unknown(_)) => bail!(unknown),
            Err(cause) => return Err(anyhow::Error::new(cause).context("this names no board")),
        }
    };
    let applies = is_same && (board.link.is_none() || !wants_simulation);
    // `sim` and `sim:sim` say the same.
    let is_simulation = wants_simulation && name != BoardSpec::reference().name;
    Ok(applies.then_some(Closeness { is_simulation, is_file }))
}

/// Whether a board file in the test file's folder has this `name`.
fn is_described_beside(name: &str, file: &Text) -> bool {
    let paths = file.beside(".").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut boards = paths
        .filter(|path| files::extension(path) == "toml" && path.is_file())
        .filter_map(|path| BoardSpec::find(path.to_str()?).ok());
    boards.any(|it| it.name == name)
}
