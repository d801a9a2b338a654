//! Reads a webhook's payload, in GitHub's dialect or Gitea's.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::store::{Account, Observation, RunId};
use crate::text::one_line;

/// The titles by which Gitea marks a draft.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

/// GitHub's stand-in for every deleted account.
const GHOST: &str = "ghost";

/// What a delivery asks of us.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    PullRequest(Observation),
    Comment(Comment),
    Rerequest(Rerequest),
}

/// A new comment on a pull request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    pub id: i64,
    pub repo: String,
    pub pr: i64,
    pub sender: Account,
    pub body: String,
    pub written_at: Option<Timestamp>,
}

/// The re-run button of a check run, or of its suite.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rerequest {
    pub repo: String,
    pub sha: String,
    pub run: Option<RunId>,
    pub sender: Account,
}

#[derive(Deserialize)]
struct Envelope {
    action: String,
    #[serde(default)]
    changes: Value,
}

#[derive(Deserialize)]
struct Payload {
    pull_request: PullRequest,
    repository: Repository,
    before: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct PullRequest {
    number: u32,
    title: Option<String>,
    state: Option<String>,
    draft: Option<bool>,
    user: Option<User>,
    head: Head,
    base: Base,
    pub updated_at: Option<Timestamp>,
    pub created_at: Option<Timestamp>,
    pub closed_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub(super) struct Repository {
    #[serde(default)]
    pub full_name: String,
}

#[derive(Deserialize)]
struct User {
    id: Option<i64>,
    login: Option<String>,
}

impl User {
    fn account(self) -> Option<Account> {
        let login = self.login.filter(|login| login != GHOST)?;
        Some(Account { id: self.id?, login: one_line(&login, 100) })
    }
}

#[derive(Deserialize)]
struct Head {
    sha: String,
}

#[derive(Deserialize)]
struct Base {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    repo: Option<Repository>,
}

/// `None` for an event that has no bearing on grading.
pub fn read(event: &str, payload: &[u8]) -> Result<Option<Event>> {
    Ok(match event {
        "pull_request" => observe(payload)?.map(Event::PullRequest),
        "issue_comment" => comment(&serde_json::from_slice(payload)?).map(Event::Comment),
        "check_run" | "check_suite" => {
            rerequest(event, &serde_json::from_slice(payload)?).map(Event::Rerequest)
        }
        _ => None,
    })
}

fn account(user: &Value) -> Option<Account> {
    User::deserialize(user).ok()?.account()
}

fn repo_of(payload: &Value) -> Option<String> {
    payload["repository"]["full_name"].as_str().filter(|name| is_repo_name(name)).map(str::to_owned)
}

fn comment(payload: &Value) -> Option<Comment> {
    let (issue, comment) = (&payload["issue"], &payload["comment"]);
    (payload["action"] == "created" && issue["pull_request"].is_object()).then_some(())?;
    Some(Comment {
        id: comment["id"].as_i64()?,
        repo: repo_of(payload)?,
        pr: issue["number"].as_i64()?,
        sender: account(&comment["user"])?,
        written_at: comment["created_at"].as_str().and_then(|time| time.parse().ok()),
        body: comment["body"].as_str()?.to_owned(),
    })
}

fn rerequest(event: &str, payload: &Value) -> Option<Rerequest> {
    let check = Some(&payload[event]).filter(|_| payload["action"] == "rerequested")?;
    let run = check["external_id"].as_str().and_then(|id| id.split('/').next()?.parse().ok());
    Some(Rerequest {
        repo: repo_of(payload)?,
        sha: check["head_sha"].as_str()?.to_owned(),
        run: run.map(RunId),
        sender: account(&payload["sender"])?,
    })
}

fn observe(payload: &[u8]) -> Result<Option<Observation>> {
    let Envelope { action, changes } = serde_json::from_slice(payload)?;
    let is_withdrawal = match action.as_str() {
        "closed" | "converted_to_draft" => true,
        "opened" | "reopened" | "synchronize" | "synchronized" | "ready_for_review" | "edited" => {
            false
        }
        _ => return Ok(None),
    };
    let Payload { pull_request, repository, before } = serde_json::from_slice(payload)?;
    let title = pull_request.title.as_deref().unwrap_or_default();
    if action == "edited" && !changes_base_or_draft(&changes, title) {
        return Ok(None);
    }
    let is_draft = pull_request.is_draft() && action != "ready_for_review";
    let is_closed = pull_request.is_closed() && action != "reopened";
    Ok(Some(Observation {
        replaced_sha: before.filter(|sha| is_commit_id(sha)),
        wants_grade: !(is_withdrawal || is_draft || is_closed),
        is_opening: action == "opened",
        dates_pushes: action != "synchronized",
        ..pull_request.observe(repository.full_name)?
    }))
}

impl PullRequest {
    pub fn is_draft(&self) -> bool {
        self.draft == Some(true)
    }

    pub fn is_closed(&self) -> bool {
        self.state.as_deref() == Some("closed")
    }

    /// As the forge spells it.
    pub fn repo(&self) -> Option<&str> {
        self.base.repo.as_ref().map(|repo| repo.full_name.as_str())
    }

    pub fn observe(self, repo: String) -> Result<Observation> {
        // These go into URLs and git's arguments.
        ensure!(is_repo_name(&repo), "the repository's name is malformed");
        ensure!(
            is_commit_id(&self.head.sha) && is_commit_id(&self.base.sha),
            "a commit id is malformed"
        );
        ensure!(
            !self.base.branch.contains(char::is_control),
            "the base branch's name is malformed"
        );
        Ok(Observation {
            repo,
            number: self.number.into(),
            wants_grade: !(self.is_draft() || self.is_closed()),
            title: one_line(&self.title.unwrap_or_default(), 256),
            author: self.user.and_then(User::account),
            sha: self.head.sha,
            replaced_sha: None,
            base_branch: self.base.branch,
            base_sha: self.base.sha,
            is_opening: false,
            dates_pushes: true,
            at: self.updated_at.unwrap_or_else(Timestamp::now),
        })
    }
}

fn changes_base_or_draft(changes: &Value, title: &str) -> bool {
    let is_draft =
        |title: &str| DRAFT_PREFIXES.iter().any(|prefix| title.to_uppercase().starts_with(prefix));
    let toggles_draft =
        changes["title"]["from"].as_str().is_some_and(|before| is_draft(before) != is_draft(title));
    changes["base"].is_object() || changes["ref"].is_object() || toggles_draft
}

pub(super) fn is_repo_name(name: &str) -> bool {
    let is_part = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        part.len() <= 100 && part.chars().all(is_allowed) && !part.chars().all(|c| c == '.')
    };
    name.split_once('/').is_some_and(|(owner, repo)| is_part(owner) && is_part(repo))
}

fn is_commit_id(id: &str) -> bool {
    matches!(id.len(), 40 | 64) && id.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn observe_with(action: &str, change: impl FnOnce(&mut Value)) -> Result<Option<Observation>> {
        let mut payload = json!({
            "action": action,
            "repository": {"full_name": "course/tasks"},
            "pull_request": {
                "number": 7, "title": "Task", "state": "open", "draft": false, "user": null, "body": null,
                "head": {"sha": "a".repeat(40), "repo": null}, "base": {"ref": "main", "sha": "b".repeat(40)},
                "updated_at": "2027-03-01T10:00:00+01:00",
            },
        });
        change(&mut payload);
        observe(payload.to_string().as_bytes())
    }

    fn wants_grade(action: &str, change: impl FnOnce(&mut Value)) -> Option<bool> {
        observe_with(action, change).unwrap().map(|seen| seen.wants_grade)
    }

    #[test]
    fn each_action_starts_stops_or_leaves_grading() {
        for action in ["opened", "reopened", "synchronize", "synchronized", "ready_for_review"] {
            assert_eq!(wants_grade(action, |_| {}), Some(true), "{action}");
        }
        for action in ["closed", "converted_to_draft"] {
            assert_eq!(wants_grade(action, |_| {}), Some(false), "{action}");
        }
        for action in ["labeled", "label_updated", "edited", "not_invented_yet"] {
            assert_eq!(wants_grade(action, |_| {}), None, "{action}");
        }
        assert_eq!(
            wants_grade("synchronize", |p| p["pull_request"]["draft"] = json!(true)),
            Some(false)
        );
    }

    #[test]
    fn an_edit_counts_if_it_moves_the_base_or_ends_a_gitea_draft() {
        for (changes, expected) in [
            (json!({"base": {"ref": {"from": "old"}}}), Some(true)),
            (json!({"ref": {"from": "main"}}), Some(true)),
            (json!({"title": {"from": "WIP: Task"}}), Some(true)),
            (json!({"title": {"from": "Tsak"}}), None),
        ] {
            assert_eq!(wants_grade("edited", |p| p["changes"] = changes), expected);
        }
    }

    #[test]
    fn names_that_could_steer_git_are_refused() {
        for name in ["../tasks", "course/..", "course/a/b", "course/", "a b/c", "course/a?b"] {
            assert!(
                observe_with("opened", |p| p["repository"]["full_name"] = json!(name)).is_err(),
                "{name}"
            );
        }
        assert!(
            observe_with("opened", |p| p["pull_request"]["head"]["sha"] = json!("--upload-pack=x"))
                .is_err()
        );
    }
}
