//! What this machine's processor is, and what it can run.

use gatecl_bitstreams::CpuTarget;
use gatecl_hal::{ErrorKind, Result};

pub fn triple() -> String {
    format!("{}-unknown-linux-gnu", std::env::consts::ARCH)
}

/// The model that `GATECL_CPU` names, or else the best one whose code runs here.
pub fn target() -> Result<CpuTarget> {
    let named = |model: Option<&str>| anyhow::Ok(CpuTarget::named(&triple(), model)?);
    let target = match std::env::var("GATECL_CPU").ok().filter(|it| !it.is_empty()) {
        Some(model) => {
            named(Some(&model)).and_then(|target| Ok(crate::check_runs_here(&target).map(|()| target)?))
        }
        None => (likely_models().into_iter().flat_map(|model| named(Some(model))))
            .find(|target| missing_features(target).is_empty())
            .map_or_else(|| named(None), Ok),
    };
    target.map_err(|cause| ErrorKind::Unavailable.caused_by(cause.context("GATECL_CPU")))
}

pub fn missing_features(target: &CpuTarget) -> Vec<&str> {
    target.features.iter().map(String::as_str).filter(|feature| !has(feature)).collect()
}

#[cfg(target_arch = "x86_64")]
fn has(feature: &str) -> bool {
    macro_rules! detect {
        ($($name:tt)+) => {
            match feature {
                $($name => is_x86_feature_detected!($name),)+
                "bmi" => is_x86_feature_detected!("bmi1"),
                _ => false,
            }
        };
    }
    detect!("sse2" "sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "avx" "avx2" "bmi2" "f16c" "fma" "lzcnt" "movbe"
        "avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl")
}

#[cfg(target_arch = "aarch64")]
fn has(feature: &str) -> bool {
    feature == "neon"
}

/// From the best to the plainest.
#[cfg(target_arch = "x86_64")]
fn likely_models() -> Vec<&'static str> {
    use std::arch::x86_64::__cpuid;
    let is_amd = __cpuid(0).ebx.to_le_bytes() == *b"Auth";
    let signature = __cpuid(1).eax;
    let own: &[&str] = match (signature >> 8 & 0xf) + (signature >> 20 & 0xff) {
        0x1a.. if is_amd => &["znver5", "znver3"],
        0x19 if is_amd => &["znver4", "znver3"],
        0x17 if is_amd => &["znver2"],
        _ => &[],
    };
    [own, &["x86-64-v4", "x86-64-v3", "x86-64-v2"]].concat()
}

#[cfg(target_arch = "aarch64")]
fn likely_models() -> Vec<&'static str> {
    Vec::new()
}

/// What the system tells of the machine. A figure that it does not tell is 0.
pub struct Facts {
    pub memory_bytes: u64,
    pub clock_mhz: u32,
    pub cache_bytes: u64,
}

impl Facts {
    pub fn read() -> Facts {
        let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
        let cpu = |file: &str| read(&format!("/sys/devices/system/cpu/cpu0/{file}"));
        let number = |text: &str| text.trim().trim_end_matches('K').parse::<f64>().ok();
        let current_mhz =
            || number(read("/proc/cpuinfo").lines().find(|it| it.starts_with("cpu MHz"))?.split_once(':')?.1);
        let top_mhz = number(&cpu("cpufreq/cpuinfo_max_freq")).map(|kilohertz| kilohertz / 1000.0);
        let last_cache = (0..4).rev().find_map(|level| number(&cpu(&format!("cache/index{level}/size"))));
        Facts {
            memory_bytes: nix::sys::sysinfo::sysinfo().map_or(0, |system| system.ram_total()),
            clock_mhz: top_mhz.or_else(current_mhz).unwrap_or(0.0) as u32,
            cache_bytes: last_cache.unwrap_or(0.0) as u64 * 1024,
        }
    }
}
