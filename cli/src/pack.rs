//! `gatecl pack`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use gatecl_bitstreams::{Binary, Hardware, Key, Manifest, ManifestError, Section, read_kernel_xml};
use gatecl_boards::BoardSpec;
use gatecl_client::Request;

use crate::{build, files};

#[derive(clap::Args)]
pub struct Pack {
    /// A TOML manifest
    manifest: PathBuf,
    /// The binary to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// A manifest as it was typed, and the folder that its paths start from.
struct Typed<'a> {
    path: &'a Path,
    text: String,
    folder: PathBuf,
}

impl Pack {
    pub fn run(self) -> Result<()> {
        let path = &self.manifest;
        let mut typed = Typed { path, text: files::read_text(path)?, folder: files::folder_of(path)? };
        let mut manifest = Manifest::parse(&typed.text).map_err(|error| typed.mistake(error))?;
        let hardware = typed.hardware(&manifest)?;
        let board = typed.board(&manifest)?;
        if let Some(file) = &hardware.kernel_xml {
            manifest.kernels = typed.add_kernels_from(file)?.kernels;
        }
        let mut sections = Vec::new();
        if !hardware.rtl.is_empty() {
            let (text, directory, board) =
                (typed.text.clone(), typed.folder.clone(), Box::new(board.clone()));
            let built = build::ask(&Request::Pack(gatecl_client::Pack { manifest: text, directory, board }))
                .with_context(|| path.display().to_string())?;
            manifest = built.binary.manifest().clone();
            sections.extend(
                Section::ALL.into_iter().filter_map(|it| Some((it, built.binary.section(it)?.to_vec()))),
            );
        }
        if let Some(file) = &hardware.bitstream {
            sections.push((Section::Bitstream, files::read(&typed.folder.join(file))?));
        }
        manifest.board = Some(board.name);
        let binary = Binary::new(manifest, sections).map_err(|error| typed.mistake(error))?;
        files::write(&self.output, binary.bytes())
    }
}

impl Typed<'_> {
    fn mistake(&self, error: ManifestError) -> anyhow::Error {
        anyhow!("{}: {}", self.path.display(), error.located_in(&self.text))
    }

    /// The `[hardware]` table, once it is known to be complete and its files to be there.
    fn hardware(&self, manifest: &Manifest) -> Result<Hardware> {
        let (hardware, key) = (manifest.hardware.clone().unwrap_or_default(), Key::new("hardware"));
        let refuse = |key: Key, cause: &str| Err(self.mistake(key.error(cause)));
        if hardware.rtl.is_empty() && hardware.bitstream.is_none() {
            return refuse(key, "[hardware] needs `rtl`, `bitstream` or both");
        }
        if !hardware.rtl.is_empty() && hardware.top.is_none() {
            return refuse(key, "[hardware] needs `top`, the name of the RTL's top module");
        }
        match (&hardware.kernel_xml, manifest.kernels.is_empty()) {
            (None, true) => {
                return refuse(key, "there is no kernel: add a [[kernel]] table, or `kernel_xml`");
            }
            (Some(_), false) => {
                return refuse(key.at("kernel_xml"), "give `kernel_xml` or [[kernel]], not both");
            }
            _ => {}
        }
        let rtl = hardware.rtl.iter().enumerate().map(|(index, file)| (key.at("rtl").at(index), file));
        let others = [("bitstream", &hardware.bitstream), ("kernel_xml", &hardware.kernel_xml)];
        let others = others.into_iter().filter_map(|(name, file)| Some((key.at(name), file.as_ref()?)));
        for (key, file) in rtl.chain(others) {
            let path = self.folder.join(file);
            if !path.is_file() {
                return refuse(key, &format!("there is no file {}", path.display()));
            }
        }
        Ok(hardware)
    }

    fn board(&self, manifest: &Manifest) -> Result<BoardSpec> {
        let refuse = |cause: String| self.mistake(Key::new("board").error(cause));
        let name =
            manifest.board.as_ref().ok_or_else(|| refuse("only a board's binary can be packed".into()))?;
        let file = self.folder.join(name);
        let name = file.to_str().filter(|_| name.contains(['/', '.'])).unwrap_or(name);
        BoardSpec::find(name).map_err(|error| refuse(error.to_string()))
    }

    /// Appends the file's kernels as tables, which leaves every typed line where it was.
    fn add_kernels_from(&mut self, file: &str) -> Result<Manifest> {
        let path = self.folder.join(file);
        let in_file = |cause| anyhow!("{}: {cause}", path.display());
        let kernels = read_kernel_xml(&files::read_text(&path)?).map_err(in_file)?;
        let tables = Manifest { kernels, ..Manifest::default() }.to_toml();
        self.text += &tables[tables.find("\n[[kernel]]").context("the kernels have no table")?..];
        Manifest::parse(&self.text).map_err(|error| in_file(error.cause))
    }
}
