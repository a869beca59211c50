//! `gatecl new`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::files;

macro_rules! project {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../examples/project/", $name)))),*] };
}

const PROJECT: [(&str, &str); 7] = project!(
    "kernel.cl",
    "reference.cl",
    "tests.toml",
    "host.c",
    "Makefile",
    ".gitignore",
    ".github/workflows/test.yml"
);

#[derive(clap::Args)]
pub struct New {
    /// The folder to make
    name: PathBuf,
}

impl New {
    pub fn run(self) -> Result<()> {
        for path in PROJECT.map(|(name, _)| self.name.join(name)) {
            ensure!(
                path.symlink_metadata().is_err(),
                "{} is there already, so nothing was written",
                path.display()
            );
        }
        for (name, text) in PROJECT {
            let path = self.name.join(name);
            files::create_folder(&files::folder_of(&path)?)?;
            files::write(&path, text.as_bytes())?;
        }
        let [tests, folder] = [self.name.join("tests.toml"), self.name].map(files::for_shell);
        let next = format!("gatecl test {tests}\n    make -C {folder} run");
        Ok(writeln!(
            std::io::stdout(),
            "Made a kernel, its tests, a host program and a CI workflow. Try:\n    {next}"
        )?)
    }
}
