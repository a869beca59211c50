//! A design in which every running kernel waits on a channel. Only another launch can move it, so
//! the driver leaves the board alone, and no simulated time passes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gatecl_bitstreams::{Binary, Kernel};

use super::sentences;
use crate::channels::{Chain, Wait};
use crate::{Board, Error, Result};

pub(super) struct Standstill {
    binary: Arc<Binary>,
    /// The `waiting` register of each of the manifest's kernels.
    codes: Vec<u32>,
    since: Instant,
}

fn read(board: &mut dyn Board, kernel: &Kernel, register: Option<u32>) -> Result<u32> {
    register.map_or(Ok(0), |offset| board.read_register(kernel.base + offset))
}

/// The error of an autorun kernel that has stopped itself.
pub(super) fn autorun_fault(board: &mut dyn Board, binary: &Binary) -> Result<Option<Error>> {
    for kernel in &binary.manifest().autorun {
        if let code @ 1.. = read(board, kernel, kernel.fault)? {
            return Ok(Some(sentences::fault(kernel, &[], code)));
        }
    }
    Ok(None)
}

impl Standstill {
    /// `None` unless all the `launched` kernels wait.
    pub fn read(
        board: &mut dyn Board,
        binary: &Arc<Binary>,
        launched: &[usize],
    ) -> Result<Option<Standstill>> {
        if board.stream_status().is_some_and(|it| !it.rests) {
            return Ok(None);
        }
        let manifest = binary.manifest();
        let mut codes = vec![0; manifest.kernels.len()];
        for &index in launched {
            codes[index] = read(board, &manifest.kernels[index], manifest.kernels[index].waiting)?;
            if codes[index] == 0 {
                return Ok(None);
            }
        }
        for kernel in &manifest.autorun {
            codes.push(read(board, kernel, kernel.waiting)?);
        }
        Ok(Some(Standstill { binary: binary.clone(), codes, since: Instant::now() }))
    }

    pub fn length(&self) -> Duration {
        self.since.elapsed()
    }

    /// What the kernel with this index waits for.
    pub fn chain(&self, kernel: usize) -> Chain<'_> {
        let manifest = self.binary.manifest();
        let kernels = manifest.all_kernels().zip(&self.codes);
        let waits: Vec<Wait> = kernels
            .filter_map(|(kernel, code)| {
                Some(Wait { kernel, on: kernel.faults.get(code.checked_sub(1)? as usize)? })
            })
            .collect();
        Chain::from(&manifest.kernels[kernel], &waits, manifest)
    }
}
