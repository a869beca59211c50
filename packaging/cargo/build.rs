//! Builds the workspace, and lists its products for the launchers to carry.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

const PRODUCTS: [&str; 5] = ["gatecl", "gatecld", "gatecl-worker", "libgatecl.so", "drop-in/libOpenCL.so.1"];
/// A file that the build needs, and the Debian package that brings it.
const NEEDS: [(&str, &str); 3] = [
    ("/usr/bin/clang-22", "clang-22"),
    ("/usr/lib/llvm-22/include/llvm-c/Core.h", "llvm-22-dev"),
    ("/usr/include/CL/cl.h", "ocl-icd-opencl-dev"),
];

fn run(command: &mut Command) -> io::Result<()> {
    let status = command.stdout(io::stderr()).status()?;
    let failure = || io::Error::other(format!("{} failed ({status})", command.get_program().display()));
    status.success().then_some(()).ok_or_else(failure)
}

fn main() -> io::Result<()> {
    let missing: Vec<_> = NEEDS.iter().filter(|(file, _)| !Path::new(file).exists()).map(|it| it.1).collect();
    if !missing.is_empty() {
        println!(
            "cargo::error=gatecl needs packages that are missing: sudo apt-get install --no-remove {}",
            missing.join(" ")
        );
        return Ok(());
    }
    let [cargo, folder] = ["CARGO", "OUT_DIR"].map(|name| env::var_os(name).expect("Cargo sets it"));
    let (workspace, release) = (fs::canonicalize("../..")?, Path::new(&folder).join("release"));
    let build = "build --release --locked --workspace --exclude gatecl-rig --target-dir".split(' ');
    run(Command::new(cargo)
        .args(build)
        .arg(&folder)
        .env("CARGO_PROFILE_RELEASE_STRIP", "true")
        .current_dir(&workspace))?;
    run(Command::new(workspace.join("runtime/drop_in/build.sh")).arg(&release))?;

    let (mut hasher, mut files) = (DefaultHasher::new(), String::new());
    for name in PRODUCTS {
        hasher.write(&fs::read(release.join(name))?);
        files += &format!("({name:?}, include_bytes!({:?})),", release.join(name));
    }
    println!("cargo::rerun-if-changed={}", workspace.display());
    println!("cargo::rustc-env=PRODUCTS_HASH={:016x}", hasher.finish());
    fs::write(Path::new(&folder).join("products.rs"), format!("&[{files}]"))
}
