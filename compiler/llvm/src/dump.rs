//! `GATECL_DUMP`.

use std::path::PathBuf;

pub fn is_dumping() -> bool {
    std::env::var_os("GATECL_DUMP").is_some()
}

/// Keeps a stage of a build as `file` in the folder that `GATECL_DUMP` names, if it names one.
pub fn dump<T: AsRef<[u8]>>(file: &str, contents: impl FnOnce() -> T) {
    let Some(folder) = std::env::var_os("GATECL_DUMP").map(PathBuf::from) else { return };
    let written =
        std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(folder.join(file), contents()));
    if let Err(error) = written {
        eprintln!("gatecl: cannot keep {file} in {}: {error}", folder.display());
    }
}
