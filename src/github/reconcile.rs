//! Finds what deliveries never told us, since GitHub doesn't resend one that failed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::client::{As, Client, Identified};
use super::event::{PullRequest, Repository, is_repo_name};
use super::intake;
use super::publisher::obey_rate_limit;
use super::transport::ForgeError;
use crate::office::Office;
use crate::store::{Observation, Receipt, Source, Store};

/// With two requests each, a pass then uses a fifth of GitHub's hourly allowance at most.
const REST_PER_REPOSITORY: Duration = Duration::from_secs(8);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);
/// For the forge's clock, and for changes that its lists are slow to show.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);
const PROMPT: &str = "reconcile_asked_at";
const REDELIVERY_CHECK: &str = "redelivery_check";

pub struct Reconciler {
    pub office: Arc<Office>,
    pub client: Arc<Client>,
    pub interval: Duration,
}

#[derive(Deserialize)]
struct Installed {
    repositories: Vec<Repository>,
}

#[derive(Deserialize)]
struct Attempt {
    id: i64,
    guid: String,
    delivered_at: Timestamp,
    status_code: u16,
    event: String,
    redelivery: bool,
}

/// Has whichever server leads start a pass.
pub async fn prompt(store: &Store) -> Result<()> {
    store.save_setting(PROMPT, &Timestamp::now().to_string()).await
}

impl Reconciler {
    pub async fn run(&self) {
        let mut failures = 0;
        loop {
            let answered = self.office.store.setting(PROMPT).await.ok();
            let rest = match self.pass().await {
                Ok(repos) => {
                    failures = 0;
                    self.interval.max(REST_PER_REPOSITORY * repos.saturating_sub(1))
                }
                Err(error) => {
                    tracing::warn!("cannot check for missed pull requests: {error}");
                    if let ForgeError::RateLimited(wait) = error {
                        let _ = obey_rate_limit(&self.office.store, wait, 0).await;
                    }
                    failures += 1;
                    self.interval.min(REST_AFTER_FAILURE * failures)
                }
            };
            let prompted = async {
                loop {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    if self
                        .office
                        .store
                        .setting(PROMPT)
                        .await
                        .is_ok_and(|asked| Some(asked) != answered)
                    {
                        break;
                    }
                }
            };
            let _ = tokio::time::timeout(rest, prompted).await;
        }
    }

    /// Returns how many repositories it looked at. One that fails holds up no other.
    async fn pass(&self) -> Result<u32, ForgeError> {
        self.wait_for_forge().await?;
        let repos = self.repos().await?;
        let mut outcome = Ok(repos.len().try_into().unwrap_or(u32::MAX));
        for repo in &repos {
            self.wait_for_forge().await?;
            match self.check(repo).await {
                Err(ForgeError::Refused(status, _)) if status.is_client_error() => {
                    tracing::warn!(
                        repo,
                        "cannot list the pull requests: the forge answered {status}"
                    );
                }
                Err(limit @ ForgeError::RateLimited(_)) => return Err(limit),
                Err(error) => outcome = Err(error),
                Ok(()) => {}
            }
        }
        if self.client.app_id().is_some() {
            self.redeliver().await?;
        }
        outcome
    }

    async fn wait_for_forge(&self) -> Result<()> {
        tokio::time::sleep(self.office.store.forge_wait().await?).await;
        Ok(())
    }

    /// In lower case.
    async fn repos(&self) -> Result<BTreeSet<String>, ForgeError> {
        let course = self.office.course.get();
        let (mut repos, globs): (Vec<_>, Vec<_>) = course
            .assignments
            .iter()
            .filter_map(|known| known.repo.clone())
            .partition(|repo| is_repo_name(repo));
        if !globs.is_empty() {
            repos.extend(self.office.store.known_repos().await?);
            match self.visible_repos().await {
                Err(ForgeError::Refused(status, _)) if status.is_client_error() => {
                    tracing::warn!("cannot list the repositories: the forge answered {status}");
                }
                other => repos.extend(other?.into_iter().map(|repo| repo.full_name)),
            }
        }
        repos.retain(|repo| is_repo_name(repo) && course.assignments_in(repo).next().is_some());
        Ok(repos.into_iter().map(|repo| repo.to_lowercase()).collect())
    }

    async fn visible_repos(&self) -> Result<Vec<Repository>, ForgeError> {
        if self.client.app_id().is_none() {
            return self.list(As::App, "/user/repos", "", |_| true).await;
        }
        let mut repos = Vec::new();
        for Identified { id } in self.list(As::App, "/app/installations", "", |_| true).await? {
            let gather = |page: Installed| {
                repos.extend(page.repositories);
                true
            };
            match self
                .client
                .each_page(As::Installation(id), "/installation/repositories", "", gather)
                .await
            {
                // Anyone can install the App, and suspend it.
                Err(ForgeError::Refused(status, _)) => {
                    tracing::warn!("installation {id} answered {status}")
                }
                other => other?,
            }
        }
        Ok(repos)
    }

    /// The wanted items, up to the first page that ends with one that is not.
    async fn list<T: serde::de::DeserializeOwned>(
        &self,
        who: As<'_>,
        path: &str,
        query: &str,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, ForgeError> {
        let mut items = Vec::new();
        let gather = |page: Vec<T>| {
            let goes_on = page.last().is_some_and(&is_wanted);
            items.extend(page.into_iter().filter(&is_wanted));
            goes_on
        };
        self.client.each_page(who, path, query, gather).await.map(|()| items)
    }

    async fn check(&self, repo: &str) -> Result<(), ForgeError> {
        let (store, started) = (&self.office.store, Timestamp::now());
        let (path, last_check) = (format!("/repos/{repo}/pulls"), store.last_check(repo).await?);
        let mut pulls: Vec<PullRequest> =
            self.list(As::InRepo(repo), &path, "state=open", |_| true).await?;
        if let Some(since) = last_check.and_then(|at| at.checked_sub(OVERLAP).ok()) {
            let is_recent = |pull: &PullRequest| pull.updated_at >= Some(since);
            let closed = self
                .list(
                    As::InRepo(repo),
                    &path,
                    "state=closed&sort=updated&direction=desc",
                    is_recent,
                )
                .await?;
            pulls.extend(closed.into_iter().filter(|pull| pull.closed_at >= Some(since)));
        }
        for pull in pulls {
            let source = Source::Listing { opened_at: pull.created_at, last_check };
            let closed_at = pull.closed_at.filter(|_| pull.is_closed() && !pull.is_draft());
            let name = pull.repo().filter(|name| !name.is_empty()).unwrap_or(repo).to_owned();
            let Ok(seen) =
                pull.observe(name).inspect_err(|error| tracing::warn!(repo, "{error:#}"))
            else {
                continue;
            };
            // Closing it loses no mark, even if we never saw it open.
            if let Some(at) = closed_at
                && self.office.course.get().assignment_for(&seen.repo, &seen.base_branch).is_some()
                && !store.has_submission(&seen).await?
            {
                intake::take(
                    &self.office,
                    source.clone(),
                    &Observation { wants_grade: true, at, ..seen.clone() },
                )
                .await?;
            }
            if let Receipt::Run(run) = intake::take(&self.office, source, &seen).await? {
                tracing::info!(repo, pr = seen.number, sha = seen.sha, %run, "found without a delivery");
            }
        }
        Ok(store.save_check(repo, started).await?)
    }

    /// A delivery's signed payload has the exact time of its push, and overtaken pushes and
    /// commands are in no list.
    async fn redeliver(&self) -> Result<(), ForgeError> {
        let (store, started) = (&self.office.store, Timestamp::now());
        let since =
            store.setting(REDELIVERY_CHECK).await?.and_then(|at| at.parse::<Timestamp>().ok());
        if let Some(since) = since.and_then(|at| at.checked_sub(OVERLAP).ok()) {
            let is_recent = |attempt: &Attempt| attempt.delivered_at >= since;
            let attempts = self.list(As::App, "/app/hook/deliveries", "", is_recent).await?;
            for attempt in never_arrived(&attempts) {
                self.wait_for_forge().await?;
                store.note_forge_request(false, Duration::from_secs(1)).await?;
                let path = format!("/app/hook/deliveries/{}/attempts", attempt.id);
                match self.client.call::<Value>(As::App, Method::POST, &path, None).await {
                    Err(ForgeError::Refused(status, _)) if status.is_client_error() => {
                        tracing::warn!(
                            "the forge will not resend delivery {}: {status}",
                            attempt.guid
                        );
                    }
                    other => drop(other?),
                }
            }
        }
        Ok(store.save_setting(REDELIVERY_CHECK, &started.to_string()).await?)
    }
}

/// One attempt of each delivery that never got through, oldest first.
fn never_arrived(attempts: &[Attempt]) -> Vec<&Attempt> {
    let mut by_delivery = HashMap::<&str, Vec<&Attempt>>::new();
    for attempt in attempts
        .iter()
        .filter(|attempt| matches!(&*attempt.event, "pull_request" | "issue_comment"))
    {
        by_delivery.entry(&attempt.guid).or_default().push(attempt);
    }
    // We answer 400 to a payload that is no use, however often it comes.
    let has_arrived = |attempt: &&Attempt| matches!(attempt.status_code, 200..300 | 400);
    let failed = by_delivery.into_values().filter(|attempts| !attempts.iter().any(has_arrived));
    let mut first: Vec<_> = failed
        .filter_map(|attempts| {
            attempts.into_iter().min_by_key(|attempt| (attempt.redelivery, attempt.id))
        })
        .collect();
    first.sort_by_key(|attempt| (attempt.delivered_at, attempt.id));
    first
}
