//! Programs that arrive as an intermediate language: SPIR, which is LLVM bitcode, or SPIR-V.

use std::process::Command;

use gatecl_client::Failure;

use super::Error;
use super::clang::pipe_through;

const SPIRV_MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();

/// Khronos's translator reads SPIR-V, in a process of its own.
pub fn to_bitcode(il: &[u8]) -> Result<Vec<u8>, Failure> {
    if !il.starts_with(&SPIRV_MAGIC) {
        return Ok(il.to_vec());
    }
    check_lengths(il)?;
    let mut command = Command::new("llvm-spirv-15");
    let done = pipe_through(command.args(["-r", "-o", "-", "-"]), il, "llvm-spirv-15")?;
    if !done.status.success() {
        let report = String::from_utf8_lossy(&done.stderr);
        let cause = report.lines().find(|line| !line.starts_with("PLEASE")).unwrap_or_default();
        return Err(Error::new(format!(
            "the SPIR-V module is malformed or unsupported ({}): {cause}",
            done.status
        ))
        .into());
    }
    Ok(done.stdout)
}

/// The translator takes a module that is cut short for a whole one.
fn check_lengths(spirv: &[u8]) -> Result<(), Error> {
    const HEADER_BYTES: usize = 20;
    let mut at = HEADER_BYTES;
    while let Some(&[_, _, low, high]) = spirv.get(at..at + 4).filter(|word| word[2..] != [0, 0]) {
        at += 4 * usize::from(u16::from_le_bytes([low, high]));
    }
    if at != spirv.len() || at == HEADER_BYTES {
        return Err(Error::new(
            "the SPIR-V module is malformed: its instructions do not add up to its length",
        ));
    }
    Ok(())
}
