//! An App's check run, with findings as annotations on the student's lines.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{As, Client};
use super::comments::{CommitState, NAME};
use super::transport::ForgeError;
use crate::policy::RunState;
use crate::report::{Report, Severity};
use crate::store::Run;
use crate::text::{head_and_tail, named, one_line, printable};

const ANNOTATIONS_PER_REQUEST: usize = 50;
const MAX_ANNOTATIONS: usize = 200;
const MAX_TEXT_BYTES: usize = 4000;

/// What a check run should come to say.
pub struct Check<'a> {
    pub run: &'a Run,
    /// Starts with the run's id. Another makes a new check run.
    pub external_id: String,
    pub state: CommitState,
    pub title: &'a str,
    pub summary: &'a str,
    pub link: Option<&'a str>,
}

#[derive(Deserialize)]
struct Listing {
    check_runs: Vec<Existing>,
}

#[derive(Deserialize)]
pub struct Existing {
    id: i64,
    external_id: Option<String>,
    status: String,
    output: Output,
}

#[derive(Deserialize)]
struct Output {
    #[serde(default)]
    annotations_count: usize,
}

impl Check<'_> {
    /// GitHub appends annotations, so a request has only those that `existing` lacks.
    fn request(&self, existing: Option<&Existing>) -> Value {
        let mut output = json!({"title": one_line(self.title, 255), "summary": self.summary});
        let new: Vec<_> = self.unsent(existing).take(ANNOTATIONS_PER_REQUEST).collect();
        if !new.is_empty() {
            output["annotations"] = new.into();
        }
        let mut request = json!({"name": NAME, "external_id": self.external_id, "output": output});
        let (status, conclusion) = match (self.run.state, self.state) {
            (RunState::Queued, _) => ("queued", None),
            (RunState::Running, _) => ("in_progress", None),
            (RunState::Superseded, _) => ("completed", Some("skipped")),
            (RunState::Cancelled, _) => ("completed", Some("cancelled")),
            (_, CommitState::Success) => ("completed", Some("success")),
            (_, CommitState::Failure) => ("completed", Some("failure")),
            // `neutral` would satisfy a required check.
            (_, CommitState::Error | CommitState::Pending) => {
                ("completed", Some("action_required"))
            }
        };
        let head = existing.is_none().then_some(self.run.sha.as_str());
        for (key, value) in [
            ("status", Some(status)),
            ("conclusion", conclusion),
            ("details_url", self.link),
            ("head_sha", head),
        ] {
            if let Some(value) = value {
                request[key] = value.into();
            }
        }
        request
    }

    pub fn unsent(&self, existing: Option<&Existing>) -> impl Iterator<Item = Value> {
        let report = self.run.report.as_ref().filter(|_| self.run.state == RunState::Done);
        let sent = existing.map_or(0, |existing| existing.output.annotations_count);
        report.map(annotations).unwrap_or_default().into_iter().skip(sent)
    }
}

/// Errors first.
fn annotations(report: &Report) -> Vec<Value> {
    let findings = [Severity::Error, Severity::Advice].into_iter().flat_map(|severity| {
        report
            .tasks
            .iter()
            .flat_map(move |task| task.findings_of(severity).map(move |finding| (task, finding)))
    });
    let annotations = findings.filter_map(|(task, finding)| {
        let text = |text: &str| head_and_tail(&printable(text), MAX_TEXT_BYTES);
        let line = finding.line.unwrap_or(1).max(1);
        let mut annotation = json!({
            "path": finding.file.as_ref()?,
            "start_line": line,
            "end_line": line,
            "annotation_level": if finding.is_error() { "failure" } else { "notice" },
            "title": format!("{}: {}", task.id, named(finding.kind)),
            "message": text(&finding.message),
        });
        if let Some(detail) = &finding.detail {
            annotation["raw_details"] = text(detail).into();
        }
        Some(annotation)
    });
    annotations.take(MAX_ANNOTATIONS).collect()
}

impl Client {
    /// The one made for this check before, or else one that an earlier run left unfinished.
    pub async fn find_check(&self, check: &Check<'_>) -> Result<Option<Existing>, ForgeError> {
        let Run { repo, sha, .. } = check.run;
        let query =
            format!("check_name={NAME}&filter=all&app_id={}", self.app_id().unwrap_or_default());
        let mut all = Vec::new();
        let gather = |page: Listing| {
            all.extend(page.check_runs);
            true
        };
        self.each_page(
            As::InRepo(repo),
            &format!("/repos/{repo}/commits/{sha}/check-runs"),
            &query,
            gather,
        )
        .await?;
        // GitHub shows only the newest.
        let newest = all.into_iter().max_by_key(|existing| existing.id);
        Ok(newest.filter(|newest| {
            newest.external_id.as_ref() == Some(&check.external_id) || newest.status != "completed"
        }))
    }

    pub async fn write_check(
        &self,
        check: &Check<'_>,
        existing: Option<&Existing>,
    ) -> Result<Existing, ForgeError> {
        let repo = &check.run.repo;
        let (method, path) = match existing {
            Some(existing) => (Method::PATCH, format!("/repos/{repo}/check-runs/{}", existing.id)),
            None => (Method::POST, format!("/repos/{repo}/check-runs")),
        };
        let request = check.request(existing);
        let mut written: Existing =
            self.call(As::InRepo(repo), method, &path, Some(&request)).await?.body;
        let before = existing.map_or(0, |existing| existing.output.annotations_count);
        written.output.annotations_count =
            before + request["output"]["annotations"].as_array().map_or(0, Vec::len);
        Ok(written)
    }
}
