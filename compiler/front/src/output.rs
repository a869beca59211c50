//! What lowering gives, and the steps after it complete.

use gatecl_ir::{Location, Program};

use super::error::{Cause, Error};

#[derive(Default)]
pub struct Output {
    pub program: Program,
    /// The formats and literals of `printf`.
    pub strings: Vec<String>,
    pub warnings: String,
}

impl Output {
    pub fn locate(&mut self, (name, line): (String, u32)) -> Location {
        let files = &mut self.program.files;
        let file = files.iter().position(|known| *known == name).unwrap_or_else(|| {
            files.push(name);
            files.len() - 1
        });
        Location { file: file as u32, line }
    }

    pub fn error(&self, at: Location, cause: impl Into<Cause>) -> Error {
        Error {
            place: self.program.files.get(at.file as usize).map(|file| (file.clone(), at.line)),
            cause: cause.into(),
        }
    }
}
