//! Empties the outbox, one request at a time, within GitHub's limits.

use std::time::Duration;

use anyhow::{Context, Result};
use http::StatusCode;

use super::client::{Client, CommitState, ForgeError};
use crate::messages::{Language, say};
use crate::report::{Outcome, comment, first_line};
use crate::store::{Allowance, IN_DOUBT, Message, MessageKind, Run, RunState, Store};

/// The last line of our comment.
pub const MARKER: &str = "<!-- gpugrade -->";

const WRITE_INTERVAL: Duration = Duration::from_secs(1);
const CREATIONS_PER_HOUR: i64 = 500;
/// Notes of progress leave the rest of the hour's creations to results.
const PROGRESS_CREATIONS_PER_HOUR: i64 = 200;
const DEFAULT_RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(3700);

pub struct Publisher {
    pub store: Store,
    pub client: Client,
    pub staff: Vec<String>,
    /// Off for a forge without GitHub's limits. Its answers are obeyed either way.
    pub paces_itself: bool,
}

impl Publisher {
    pub async fn run(&self) {
        self.store.keep_doing("publishing", || self.step()).await;
    }

    async fn step(&self) -> Result<bool> {
        let wait = self.store.forge_wait().await?;
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
            return Ok(true);
        }
        let allowance = match self.store.creations_this_hour().await? {
            ..PROGRESS_CREATIONS_PER_HOUR => Allowance::Everything,
            PROGRESS_CREATIONS_PER_HOUR..CREATIONS_PER_HOUR => Allowance::ResultsOnly,
            CREATIONS_PER_HOUR.. => Allowance::EditsOnly,
        };
        let Some(message) = self.store.next_message(allowance).await? else { return Ok(false) };
        self.store.begin_sending(&message, Duration::ZERO).await?;
        match self.send(&message).await {
            Ok(()) => self.store.mark_sent(&message).await?,
            Err(ForgeError::RateLimited(wait)) => {
                let wait = wait
                    .unwrap_or(DEFAULT_RATE_LIMIT_WAIT * (1 << message.tries.clamp(0, 4)))
                    .min(MAX_RATE_LIMIT_WAIT);
                tracing::warn!("the forge's rate limit is reached; waiting {} s", wait.as_secs());
                self.store.note_forge_request(false, wait).await?;
                self.store.begin_sending(&message, Duration::ZERO).await?;
            }
            Err(error) => {
                tracing::warn!(run = %message.run, kind = ?message.kind, "not published yet: {error}")
            }
        }
        Ok(true)
    }

    async fn send(&self, message: &Message) -> Result<(), ForgeError> {
        let run = self.store.run(message.run).await?.context("the run is gone")?;
        let language = self.store.assignment_of(run.id).await?.language;
        if message.kind == MessageKind::Status {
            let (state, description) = status(&run, language);
            return self
                .write(true, self.client.set_status(&run.repo, &run.sha, state, &description))
                .await;
        }

        let body = self.comment(&run, language);
        let existing = match message.comment {
            None => self.client.find_own_comment(&run.repo, run.pr, MARKER).await?,
            known => known,
        };
        let written = match existing {
            Some(id) => {
                self.write(false, self.client.edit_comment(&run.repo, id, &body)).await.map(|()| id)
            }
            None => {
                self.store.begin_sending(message, IN_DOUBT).await?;
                self.write(true, self.client.create_comment(&run.repo, run.pr, &body)).await
            }
        };
        // Someone deleted it. The next try makes a new one.
        if let Err(ForgeError::Refused(StatusCode::NOT_FOUND | StatusCode::GONE, _)) = written {
            self.store.remember_comment(message, None).await?;
        }
        Ok(self.store.remember_comment(message, Some(written?)).await?)
    }

    async fn write<T>(
        &self,
        creates: bool,
        request: impl Future<Output = Result<T, ForgeError>>,
    ) -> Result<T, ForgeError> {
        if !self.paces_itself {
            return request.await;
        }
        // Before, in case we die; and after, since the forge may have got it late.
        self.store.note_forge_request(creates, WRITE_INTERVAL).await?;
        let result = request.await;
        self.store.note_forge_request(false, WRITE_INTERVAL).await?;
        result
    }

    fn comment(&self, run: &Run, language: Language) -> String {
        let context = comment::Context { commit: &run.sha, run: run.id.0, staff: &self.staff };
        let body = match &run.report {
            Some(report) => comment::render(report, &context),
            None if run.state == RunState::Cancelled => {
                comment::render_cancelled(language, &context)
            }
            None => comment::render_fault(language, &context),
        };
        format!("{body}\n{MARKER}")
    }
}

fn status(run: &Run, language: Language) -> (CommitState, String) {
    match (run.state, &run.report) {
        (RunState::Done | RunState::Running, Some(report)) => {
            let state = match report.outcome() {
                Outcome::Passed => CommitState::Success,
                Outcome::Failed => CommitState::Failure,
                Outcome::Pending => CommitState::Error,
                Outcome::Checking => CommitState::Pending,
            };
            (state, first_line(report, ""))
        }
        (RunState::Queued | RunState::Running, _) => {
            (CommitState::Pending, say!(language, "status-queued"))
        }
        (RunState::Superseded, _) => (CommitState::Pending, say!(language, "status-overtaken")),
        (RunState::Cancelled, _) => (CommitState::Pending, say!(language, "status-cancelled")),
        (RunState::Fault | RunState::Done, _) => {
            (CommitState::Error, say!(language, "headline-fault"))
        }
    }
}
