//! Reads a webhook's payload, in GitHub's dialect or Gitea's.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::store::Observation;
use crate::text::one_line;

/// The titles by which Gitea marks a draft.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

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
struct PullRequest {
    number: u32,
    title: Option<String>,
    state: Option<String>,
    draft: Option<bool>,
    user: Option<User>,
    head: Head,
    base: Base,
    updated_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
}

#[derive(Deserialize)]
struct User {
    id: Option<i64>,
    login: Option<String>,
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
}

/// `None` for an event that has no bearing on grading.
pub fn observe(event: &str, payload: &[u8]) -> Result<Option<Observation>> {
    if event != "pull_request" {
        return Ok(None);
    }
    let Envelope { action, changes } = serde_json::from_slice(payload)?;
    let is_withdrawal = match action.as_str() {
        "closed" | "converted_to_draft" => true,
        "opened" | "reopened" | "synchronize" | "synchronized" | "ready_for_review" | "edited" => {
            false
        }
        _ => return Ok(None),
    };
    let Payload { pull_request, repository, before } = serde_json::from_slice(payload)?;
    let title = pull_request.title.unwrap_or_default();
    if action == "edited" && !changes_base_or_draft(&changes, &title) {
        return Ok(None);
    }
    // These go into URLs and git's arguments.
    ensure!(is_repo_name(&repository.full_name), "the repository's name is malformed");
    ensure!(
        is_commit_id(&pull_request.head.sha) && is_commit_id(&pull_request.base.sha),
        "a commit id is malformed"
    );

    let is_draft = pull_request.draft == Some(true) && action != "ready_for_review";
    let is_closed = pull_request.state.as_deref() == Some("closed") && action != "reopened";
    Ok(Some(Observation {
        repo: repository.full_name,
        number: pull_request.number.into(),
        title: one_line(&title, 256),
        author: pull_request.user.and_then(|user| user.id.zip(user.login)),
        sha: pull_request.head.sha,
        replaced_sha: before.filter(|sha| is_commit_id(sha)),
        base_branch: pull_request.base.branch,
        base_sha: pull_request.base.sha,
        wants_grade: !(is_withdrawal || is_draft || is_closed),
        is_opening: action == "opened",
        at: pull_request.updated_at.unwrap_or_else(Timestamp::now),
    }))
}

fn changes_base_or_draft(changes: &Value, title: &str) -> bool {
    let is_draft =
        |title: &str| DRAFT_PREFIXES.iter().any(|prefix| title.to_uppercase().starts_with(prefix));
    let toggles_draft =
        changes["title"]["from"].as_str().is_some_and(|before| is_draft(before) != is_draft(title));
    changes["base"].is_object() || changes["ref"].is_object() || toggles_draft
}

fn is_repo_name(name: &str) -> bool {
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
        observe("pull_request", payload.to_string().as_bytes())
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
