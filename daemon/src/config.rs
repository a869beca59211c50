//! The daemon's settings. `gatecld.toml` shows them all.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

const FORMAT: u32 = 1;
const USUAL_FILE: &str = "/etc/gatecl/gatecld.toml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "format")]
    _format: u32,
    pub socket: Option<PathBuf>,
    pub group: Option<String>,
    #[serde(default)]
    pub boards: Vec<String>,
    #[serde(default)]
    pub cpu: bool,
    pub client_memory: Option<u64>,
}

impl Config {
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file.or(Some(Path::new(USUAL_FILE)).filter(|file| file.exists())) else {
            return Ok(Self::default());
        };
        let parse = || anyhow::Ok(gatecl_textfile::parse(&gatecl_textfile::read(file)?, FORMAT)?);
        parse().with_context(|| format!("cannot use {}", file.display()))
    }
}
