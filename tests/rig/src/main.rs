//! `gatecl-rig`: simulated hardware for the real back ends to drive, and the `Board` contract.
//! It serves the tests, and is no part of the product.

mod card;
mod config_space;
mod contract;
mod designs;
mod guest;
mod proxy;
mod serial;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use gatecl_boards::BoardSpec;

use crate::designs::Designs;

#[derive(Parser)]
enum Command {
    /// Check a board against the contract, with the two designs of tests/boards/steps.cl
    Contract { board: String, add: PathBuf, xor: PathBuf },
    /// Be an FPGA behind the pseudo-terminal FOLDER/port, with the designs in FOLDER
    Serial {
        board: String,
        folder: PathBuf,
        /// Drop or damage one byte in this many
        #[arg(long)]
        noise: Option<u32>,
    },
    /// Write a binary's design in its board's whole shell into FOLDER
    Shell { board: String, binary: PathBuf, folder: PathBuf },
    /// Put a stand-in bitstream into a binary, beside its netlist
    Attach { binary: PathBuf, bitstream: PathBuf },
    /// Load a bitstream into that FPGA
    Load { folder: PathBuf, bitstream: PathBuf },
    /// Be PCI cards for QEMU, which connects to FOLDER/card0 and so on, with the designs in FOLDER
    Cards { folder: PathBuf, boards: Vec<String> },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Contract { board, add, xor } => contract::check(&board, [&add, &xor]),
        Command::Serial { board, folder, noise } => serial::serve(&BoardSpec::find(&board)?, &folder, noise),
        Command::Shell { board, binary, folder } => {
            designs::enclose(&binary, &BoardSpec::find(&board)?, &folder)
        }
        Command::Attach { binary, bitstream } => designs::attach(&binary, &bitstream),
        Command::Load { folder, bitstream } => serial::load(&folder, &bitstream),
        Command::Cards { folder, boards } => {
            let boards = boards.iter().map(|name| BoardSpec::find(name)).collect::<Result<_, _>>()?;
            proxy::serve(boards, &Designs(folder.clone()), &folder)
        }
    }
}
