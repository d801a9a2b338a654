//! Measures a large course, on loopback. See docs/performance.md.
//!
//! `cargo bench --bench capacity -- pages`

mod large_course;
mod pages;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use gpugrade::demo::RunningServer;

#[derive(Parser)]
struct Args {
    parts: Vec<Part>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Pages,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    for part in Part::value_variants()
        .iter()
        .filter(|part| args.parts.is_empty() || args.parts.contains(part))
    {
        match part {
            Part::Pages => pages::measure().await?,
        }
    }
    Ok(())
}

/// In milliseconds.
fn percentile(times: &[Duration], percent: usize) -> f64 {
    let mut times = times.to_vec();
    times.sort();
    times
        .get((times.len() * percent).div_ceil(100).saturating_sub(1))
        .map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
}

/// The most that it has had resident.
fn peak_megabytes(server: &RunningServer) -> Result<f64> {
    let status = std::fs::read_to_string(format!(
        "/proc/{}/status",
        server.process.id().context("the server ended")?
    ))?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(kibibytes.context("no VmHWM")?.parse::<f64>()? * 1024.0 / 1e6)
}
