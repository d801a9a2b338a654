//! Turns a snapshot into jobs, and the jobs' results into a report.

use anyhow::Result;

use crate::github::snapshot::{MAX_FILES, MAX_TREE_BYTES};
use crate::grade::{self, Plan};
use crate::messages::say;
use crate::report::{Finding, FindingKind, Verdict, first_line};
use crate::store::{JobOutcome, Progress, RunId, Snapshot, Store};

pub async fn run(store: Store) {
    store.keep_doing("assembling reports", || step(&store)).await;
}

/// One run's error holds up no other.
async fn step(store: &Store) -> Result<bool> {
    let mut result = Ok(());
    for run in store.unplanned_runs().await? {
        result = result.and(plan(store, run).await);
    }
    for run in store.runs_with_news().await? {
        result = result.and(collect(store, run).await);
    }
    result.map(|()| false)
}

async fn plan(store: &Store, run: RunId) -> Result<()> {
    let Snapshot { assignment, seed, trees } = store.snapshot(run).await?;
    let (plan, progress) = tokio::task::spawn_blocking(move || {
        let plan = match &trees {
            Some((source, base)) => grade::plan(&assignment, source, Some(base))?,
            None => {
                let message = say!(
                    assignment.language,
                    "submission-too-large",
                    files = MAX_FILES,
                    mebibytes = MAX_TREE_BYTES >> 20
                );
                Plan::refusal(
                    &assignment,
                    Verdict::ResourceLimit,
                    &Finding::error(FindingKind::ResourceLimit, message),
                )
            }
        };
        let progress = grade::assemble(&assignment, seed, &plan.settled, &[])
            .map_or(Progress::Waiting, Progress::Report);
        anyhow::Ok((plan, progress))
    })
    .await??;
    store.save_plan(run, &plan, &progress).await?;
    log(run, &progress);
    Ok(())
}

async fn collect(store: &Store, run: RunId) -> Result<()> {
    let Snapshot { assignment, seed, .. } = store.snapshot(run).await?;
    let (mut ended, mut results, mut fault) = (Vec::new(), Vec::new(), None);
    for (job, outcome) in store.job_outcomes(run).await? {
        match outcome {
            JobOutcome::Open => continue,
            JobOutcome::Done(result) => results.push(result),
            JobOutcome::Failed(job, why) => match job.fallback(&assignment) {
                Some(result) => results.push(result),
                None => fault = Some(why),
            },
        }
        ended.push(job);
    }

    let report = grade::assemble(&assignment, seed, &store.settled_tasks(run).await?, &results);
    let progress =
        fault.map(Progress::Fault).or(report.map(Progress::Report)).unwrap_or(Progress::Waiting);
    store.save_progress(run, &ended, &progress).await?;
    log(run, &progress);
    Ok(())
}

fn log(run: RunId, progress: &Progress) {
    match progress {
        Progress::Waiting => {}
        Progress::Report(report) if report.partial => {}
        Progress::Report(report) if report.pending => {
            tracing::error!(%run, "a task is unjudged, and needs a person")
        }
        Progress::Report(report) => {
            tracing::info!(%run, "{}", first_line(report, ""));
            for task in report.tasks.iter().filter(|task| !task.unchecked.is_empty()) {
                tracing::warn!(%run, task = task.id, unchecked = ?task.unchecked, "passed without every check");
            }
        }
        Progress::Fault(fault) => {
            tracing::error!(%run, "the run is a fault, and needs a person: {fault}")
        }
    }
}
