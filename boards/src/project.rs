//! The ways in which AMD's tools take a design to a board.

use serde::{Deserialize, Serialize};

use crate::{BoardMistake, BoardSpec, Link, Litex};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum Project {
    /// A block design around a Kria's processor. Vivado knows the module by `board`.
    Kria { board: String },
    /// An RTL kernel, linked into a `platform` whose banks are named `bank`.
    Vitis { platform: String, bank: String },
    /// A whole PCIe card, from its target in `litex-boards`.
    Litex(Litex),
}

impl Project {
    pub(crate) fn check(&self, board: &BoardSpec) -> Result<(), BoardMistake> {
        let (words, suits_link) = match self {
            Project::Kria { board: name } => (vec![name], board.control_address.is_some()),
            Project::Vitis { platform, bank } => (vec![platform, bank], board.takes_xclbin()),
            Project::Litex(litex) => {
                (litex.names().collect(), matches!(&board.link, Some(Link::Vfio(it)) if it.dma.is_some()))
            }
        };
        // They go into Tcl and into commands.
        let is_plain = |word: &&String| {
            word.starts_with(|it: char| it.is_ascii_alphanumeric())
                && word.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.".contains(&it))
        };
        Err(if let Some(word) = words.into_iter().chain(&board.part).find(|word| !is_plain(word)) {
            BoardMistake::ProjectName(word.clone())
        } else if board.part.is_none() || board.is_routed() {
            BoardMistake::Rule("[project] is for AMD's tools, and needs the `part`")
        } else if !suits_link {
            BoardMistake::Rule(
                "[project.kria] needs `control_address`, [project.vitis] needs [link.xrt], \
                 and [project.litex] needs [link.vfio] with `dma`",
            )
        } else {
            return Ok(());
        })
    }
}
