//! Measures the time from a webhook to its comment, beside its peers, and how many submissions a
//! device grades in an hour. See docs/reference/performance.md.

mod course;
mod plain;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use gpugrade::api::Api;
use gpugrade::report::Report;

use course::RunningCourse;

#[derive(Parser)]
struct Args {
    /// [default: all]
    parts: Vec<Part>,
    /// Pull requests to time, after one that measures the references
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(i64).range(1..))]
    rounds: i64,
    /// Whose sample solutions are submitted
    #[arg(long, default_value = "opencl", value_parser = |name: &str| Api::named(name).ok_or("no such API"))]
    api: Api,
    #[arg(long)]
    device: Option<String>,
    /// The gpugrade to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_gpugrade"))]
    program: PathBuf,
    /// An earlier gpugrade, which takes turns with it on the six tasks
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Transpose and matmul, beside a plain program
    Four,
    /// The same with a full queue
    Queue,
    /// Histogram too, beside the baseline
    Six,
}

/// A measure, its result and its target.
type Row = [String; 3];

#[tokio::main]
async fn main() -> Result<()> {
    let (args, mut table) = (Args::parse(), Vec::new());
    let wants = |part| args.parts.is_empty() || args.parts.contains(&part);
    if wants(Part::Four) {
        table.extend(four_tasks(&args).await?);
    }
    if wants(Part::Queue) {
        table.extend(full_queue(&args).await?);
    }
    if wants(Part::Six) {
        table.push(six_tasks(&args).await?);
    }
    println!("\n| Measure | Result | Target |\n|---|---|---|");
    table.iter().for_each(|row| println!("| {} |", row.join(" | ")));
    Ok(())
}

async fn four_tasks(args: &Args) -> Result<[Row; 2]> {
    let (mut course, mut graded, mut plain) =
        (start(args, &args.program, 4).await?, vec![], vec![]);
    let before = course.seconds_spent().await?;
    for _ in 0..args.rounds {
        graded.push(course.hand_in_and_wait().await?);
        let report = course.reports().await?.pop().context("nothing was graded")?;
        plain.push(plain::seconds(&args.program, args.api, &report)?);
    }
    print_profile(&course, &before, args.rounds).await?;
    let (graded, plain) = (median("gpugrade", graded), median("A plain program", plain));
    Ok([
        row("Webhook to comment, four tasks", format!("{graded:.1} s"), "2 s on a GPU"),
        row("Against a plain program", format!("{:.2} times", graded / plain), "1.5 times"),
    ])
}

async fn full_queue(args: &Args) -> Result<[Row; 2]> {
    let (mut course, queued) = (start(args, &args.program, 4).await?, 2 * args.rounds);
    let started = Instant::now();
    for _ in 0..queued {
        course.hand_in().await?;
    }
    let reports = course.reports().await?;
    let per_hour = 3600.0 * queued as f64 / started.elapsed().as_secs_f64();
    Ok([
        row("Submissions an hour", format!("{per_hour:.0}"), "3,000 on a GPU"),
        row(
            "Their timings, apart",
            format!("{:.2}%", 100.0 * widest_gap(&reports)),
            "0.3% on a GPU",
        ),
    ])
}

async fn six_tasks(args: &Args) -> Result<Row> {
    let (mut course, mut laps, mut earlier) =
        (start(args, &args.program, 6).await?, vec![], vec![]);
    let mut baseline = match &args.baseline {
        Some(program) => Some(start(args, program, 6).await?),
        None => None,
    };
    let before = course.seconds_spent().await?;
    for _ in 0..args.rounds {
        laps.push(course.hand_in_and_wait().await?);
        if let Some(baseline) = &mut baseline {
            earlier.push(baseline.hand_in_and_wait().await?);
        }
    }
    print_profile(&course, &before, args.rounds).await?;
    let seconds = median("gpugrade", laps);
    let share = baseline
        .map(|_| format!(", {:.2} of the baseline", seconds / median("The baseline", earlier)));
    Ok(row(
        "Six tasks",
        format!("{seconds:.1} s{}", share.unwrap_or_default()),
        "0.5 of commit 11cb076, on two cores",
    ))
}

/// With its references measured.
async fn start(args: &Args, program: &Path, tasks: usize) -> Result<RunningCourse> {
    let mut course = RunningCourse::start(program, tasks, args.api, args.device.as_deref()).await?;
    let (idle, first) = (course.megabytes().await?, course.hand_in_and_wait().await?);
    println!("\n{tasks} tasks, by {}", program.display());
    println!("  Idle, it has {idle:.0} MB. The first pull request takes {first:.2} s");
    Ok(course)
}

async fn print_profile(
    course: &RunningCourse,
    before: &BTreeMap<String, f64>,
    rounds: i64,
) -> Result<()> {
    for (part, seconds) in course.seconds_spent().await? {
        let each = (seconds - before.get(&part).unwrap_or(&0.0)) / rounds as f64;
        println!("    {part:16} {each:5.2} s over all threads");
    }
    println!("  Idle again, it has {:.0} MB", course.megabytes().await?);
    Ok(())
}

/// Also prints it, with the range.
fn median(label: &str, mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    let last = seconds.len() - 1;
    let median = seconds[last / 2].midpoint(seconds[seconds.len() / 2]);
    println!("  {label}: {median:.2} s ({:.2}–{:.2})", seconds[0], seconds[last]);
    median
}

/// Between the slowest and the fastest time of any one task, as a share of the fastest. It prints each task's.
fn widest_gap(reports: &[Report]) -> f64 {
    let mut ranges = BTreeMap::new();
    for task in reports.iter().flat_map(|report| &report.tasks) {
        let Some(timing) = &task.timing else { continue };
        let (min, max) = ranges.entry(&task.id).or_insert((f64::MAX, 0.0));
        (*min, *max) = (timing.median_ms.min(*min), timing.median_ms.max(*max));
    }
    let gap = |(task, (min, max)): (_, (f64, f64))| {
        println!("    {task:16} {min:.4} to {max:.4} ms");
        max / min - 1.0
    };
    ranges.into_iter().map(gap).fold(0.0, f64::max)
}

fn row(measure: &str, result: String, target: &str) -> Row {
    [measure.to_owned(), result, target.to_owned()]
}
