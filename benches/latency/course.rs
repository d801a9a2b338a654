//! A real server with some of the sample tasks, to which the sample solutions are handed in.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gpugrade::api::Api;
use gpugrade::course::sample;
use gpugrade::demo::{Classroom, RunningServer, fetch};
use gpugrade::report::{Outcome, Report};
use serde_json::Value;

pub struct RunningCourse {
    server: RunningServer,
    classroom: Classroom,
    api: Api,
    /// The id of each pull request's run.
    runs: Vec<Value>,
}

impl RunningCourse {
    pub async fn start(
        program: &Path,
        tasks: usize,
        api: Api,
        device: Option<&str>,
    ) -> Result<Self> {
        const TABLE: &str = "[[assignment.task]]";
        let file = sample::course_file(&["kernels"]);
        // A baseline may know no rubric.
        let file = file.split("[[assignment.rubric]]").next().unwrap_or_default();
        let file = file.split(TABLE).take(1 + tasks).collect::<Vec<_>>().join(TABLE);
        let mut classroom = Classroom::new(program, &file, |router| router).await?;
        classroom.launcher.arguments.extend(device.map(|device| format!("--device={device}")));
        let server = classroom.launcher.start().await?;
        Ok(Self { server, classroom, api, runs: Vec::new() })
    }

    /// Opens a pull request. Returns its commit, and when its webhook was sent.
    pub async fn hand_in(&mut self) -> Result<(String, Instant)> {
        let (repository, pr) = (&self.classroom.repository, self.runs.len() as i64 + 1);
        let kernels = sample::kernels_in(self.api);
        let files = Vec::from_iter(kernels.iter().map(|it| (it.file, it.solution.as_bytes())));
        let sha = repository.push(pr, &files)?;
        let (event, sent) = (repository.event("opened", pr, &sha)?, Instant::now());
        self.runs.push(self.server.deliver("pull_request", &event).await?.1["run"].take());
        Ok((sha, sent))
    }

    /// Seconds until there is a comment with the result.
    pub async fn hand_in_and_wait(&mut self) -> Result<f64> {
        let ((sha, sent), pr) = (self.hand_in().await?, self.runs.len() as i64);
        self.classroom
            .wait_for(Duration::from_secs(300), |forge| {
                forge.bot_comments(pr).pop().filter(|comment| !comment.starts_with('⏳'))
            })
            .await?;
        let seconds = sent.elapsed().as_secs_f64();
        let comment = self.classroom.final_comment(pr, &sha).await?;
        ensure!(comment.starts_with('✅'), "{comment}\n{}", self.classroom.launcher.log());
        // The next webhook must not wait out the pause after the last write to the forge,
        // and no peer may have to share the cores with spares that are starting.
        let cores = std::thread::available_parallelism()?.get();
        tokio::time::sleep(Duration::from_secs_f64(1.0 + 4.0 / cores as f64)).await;
        Ok(seconds)
    }

    /// Waits until every run has passed.
    pub async fn reports(&self) -> Result<Vec<Report>> {
        let mut reports = Vec::new();
        while let Some(id) = self.runs.get(reports.len()) {
            let (_, mut run) = self.server.api("GET", &format!("/runs/{id}")).await?;
            if run["state"] == "queued" || run["state"] == "running" {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
            let report: Report = serde_json::from_value(run["report"].take()).context(run)?;
            ensure!(report.outcome() == Outcome::Passed, "run {id} did not pass");
            reports.push(report);
        }
        Ok(reports)
    }

    /// On each part of grading, so far.
    pub async fn seconds_spent(&self) -> Result<BTreeMap<String, f64>> {
        let request = http::Request::get(format!("{}/metrics", self.server.url)).body("")?;
        let entry = |line: &str| {
            let (part, seconds) =
                line.strip_prefix("gpugrade_grading_seconds_total{part=\"")?.split_once("\"} ")?;
            Some((part.to_owned(), seconds.parse().ok()?))
        };
        Ok(fetch(request).await?.body().lines().filter_map(entry).collect())
    }

    /// Resident, once the server has settled.
    pub async fn megabytes(&self) -> Result<f64> {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let process = self.server.process.id().context("the server ended")?;
        let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
        let kibibytes =
            status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
        Ok(kibibytes.context("no VmRSS")?.parse::<f64>()? * 1024.0 / 1e6)
    }
}
