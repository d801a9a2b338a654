//! Measures a large course, on loopback. See docs/reference/performance.md.
//!
//! `cargo bench --bench capacity -- [pages] [queue] [load] [postgres] [scale]`

mod large_course;
mod load;
mod pages;
mod queue;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use gpugrade::demo::{Postgres, RunningServer};
use gpugrade::store::Store;
use serde_json::Value;

#[derive(Parser)]
struct Args {
    /// [default: all]
    parts: Vec<Part>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Pages,
    Queue,
    Load,
    /// `queue` and `load` again, on PostgreSQL
    Postgres,
    Scale,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let wants = |part| args.parts.is_empty() || args.parts.contains(&part);
    let room = large_course::make().await?;
    let sqlite = large_course::database(&room)?;
    if wants(Part::Pages) {
        pages::measure(&room).await?;
    }
    if [Part::Queue, Part::Postgres, Part::Scale].into_iter().any(wants) {
        queue::fill(&room, &sqlite).await?;
    }
    if wants(Part::Postgres) || wants(Part::Scale) {
        let (postgres, started) = (Postgres::start()?, Instant::now());
        let (url, mut launcher) = (postgres.url("owner"), room.launcher.clone());
        println!(
            "\nPostgreSQL: {} rows moved in {:.0?}",
            Store::restore(&sqlite, &url).await?,
            started.elapsed()
        );
        launcher.arguments.push(format!("--database={url}"));
        if wants(Part::Postgres) {
            queue::measure_claims(&url).await?;
        }
        if wants(Part::Scale) {
            queue::measure_scale(&launcher, &url).await?;
        }
        if wants(Part::Postgres) {
            queue::measure_starts(&room, &launcher, &url).await?;
            load::measure(&room, &launcher, &url).await?;
        }
    }
    println!("\nSQLite");
    if wants(Part::Queue) {
        queue::measure_claims(&sqlite).await?;
        queue::measure_starts(&room, &room.launcher, &sqlite).await?;
    }
    if wants(Part::Load) {
        load::measure(&room, &room.launcher, &sqlite).await?;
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

fn spread(times: &[Duration]) -> String {
    let [median, high, most] = [50, 99, 100].map(|percent| percentile(times, percent));
    format!("median {median:.1} ms, 99% {high:.1} ms, most {most:.1} ms, of {}", times.len())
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

async fn call(server: &RunningServer, method: &str, path: &str) -> Result<Value> {
    let (status, answer) = server.api(method, path).await?;
    ensure!(status.is_success(), "{method} {path}: {answer}");
    Ok(answer)
}
