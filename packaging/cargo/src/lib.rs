//! What `cargo install` installs. Cargo copies only executables, and the platform is also a library that
//! must lie beside its compiler. So each command carries all of it, unpacks it once into the user's cache,
//! and becomes the program of its name there. It knows nothing else of gatecl.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

static PRODUCTS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/products.rs"));

/// Any number of processes may do this at once, and any may be killed: a file appears whole or not at all.
fn unpack(folder: &Path) -> io::Result<()> {
    for (name, bytes) in PRODUCTS {
        let path = folder.join(name);
        if !path.exists() {
            let unfinished = folder.join(format!("unfinished-{}", std::process::id()));
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(&unfinished, bytes)?;
            fs::set_permissions(&unfinished, fs::Permissions::from_mode(0o755))?;
            fs::rename(unfinished, path)?;
        }
    }
    Ok(())
}

pub fn launch(program: &str) -> ExitCode {
    let stated = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let Some(cache) = stated.or_else(|| Some(env::home_dir()?.join(".cache"))) else {
        eprintln!("{program}: neither HOME nor XDG_CACHE_HOME is set");
        return 2.into();
    };
    let folder = cache.join("gatecl/platform").join(env!("PRODUCTS_HASH"));
    let run = || Command::new(folder.join(program)).args(env::args_os().skip(1)).exec();
    let error = unpack(&folder).err().unwrap_or_else(run);
    eprintln!("{program}: cannot unpack itself and run in {}: {error}", folder.display());
    2.into()
}
