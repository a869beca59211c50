//! `gatecl-rig`: simulated hardware for the real back ends to drive, and the `Board` contract.
//! It serves the tests, and is no part of the product.

mod card;
mod config_space;
mod contract;
mod designs;
mod guest;
mod proxy;
mod remote;
mod serial;
mod xrt;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use gatecl_boards::BoardSpec;

use crate::designs::Designs;
use crate::proxy::Function;

#[derive(Parser)]
enum Command {
    /// Check a board against the contract, with the two designs of tests/boards/steps.cl
    Contract { board: String, add: PathBuf, xor: PathBuf },
    /// Load a binary on a board that chooses addresses, and send bytes to a buffer and back
    Buffers { board: String, binary: PathBuf },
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
    /// The same for cards that are simulated elsewhere, each as BOARD=SOCKET. One whose socket came before has no interrupt
    Remotes { folder: PathBuf, cards: Vec<String> },
    /// Be the card behind XRT's stand-in at FOLDER/card, with the designs in FOLDER
    Xrt { board: String, folder: PathBuf },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Contract { board, add, xor } => contract::check(&board, [&add, &xor]),
        Command::Buffers { board, binary } => xrt::check_buffers(BoardSpec::find(&board)?, &binary),
        Command::Serial { board, folder, noise } => serial::serve(&BoardSpec::find(&board)?, &folder, noise),
        Command::Shell { board, binary, folder } => {
            designs::enclose(&binary, &BoardSpec::find(&board)?, &folder)
        }
        Command::Attach { binary, bitstream } => designs::attach(&binary, &bitstream),
        Command::Load { folder, bitstream } => serial::load(&folder, &bitstream),
        Command::Cards { folder, boards } => {
            let card = |(number, name): (u64, &String)| -> Result<Box<dyn Function>> {
                Ok(Box::new(card::Card::new(number, BoardSpec::find(name)?, Designs(folder.clone()))?))
            };
            proxy::serve((0..).zip(&boards).map(card).collect::<Result<_>>()?, &folder)
        }
        Command::Remotes { folder, cards } => {
            let card = |(number, both): (usize, &String)| -> Result<Box<dyn Function>> {
                let (board, socket) = both.split_once('=').context("a card is BOARD=SOCKET")?;
                let has_pin = !cards[..number].iter().any(|it| it.ends_with(socket));
                Ok(Box::new(remote::Remote::new(
                    number as u64,
                    &BoardSpec::find(board)?,
                    socket.as_ref(),
                    has_pin,
                )?))
            };
            proxy::serve(cards.iter().enumerate().map(card).collect::<Result<_>>()?, &folder)
        }
        Command::Xrt { board, folder } => xrt::serve(&BoardSpec::find(&board)?, &folder),
    }
}
