//! A bulk regrade, and whose marks it would change.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use tokio::sync::Mutex;
use utoipa::ToSchema;

use super::{Class, Office, Refusal};
use crate::course::Points;
use crate::marks::{Grade, Mark, MarkState, Reckoning, Student};
use crate::store::{Regrade, RegradeFilter, RegradeState};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct RegradePreview {
    #[serde(flatten)]
    pub regrade: Regrade,
    /// By the runs that have ended. Empty once it is applied or discarded.
    pub changes: Vec<MarkChange>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct MarkChange {
    pub student: Student,
    /// Null for a mark that has no points yet.
    pub before: Option<Points>,
    pub after: Option<Points>,
    /// Staff have overridden or approved the mark, and it stays; the figures are what lies under it.
    pub held_by_staff: bool,
}

impl MarkChange {
    fn between(student: &Student, before: &Mark, after: &Mark) -> Option<Self> {
        let held_by_staff =
            before.decisions.overridden.is_some() || before.decisions.approval.is_some();
        let points = |mark: &Mark| match held_by_staff || mark.state == MarkState::Unmarked {
            true => Some(mark.worked_out()),
            false => mark.points,
        };
        let (before, after) = (points(before), points(after));
        (before != after).then(|| Self { student: student.clone(), before, after, held_by_staff })
    }
}

/// The changes of each open regrade, which take a while to work out for a large class.
#[derive(Default)]
pub(super) struct Cache(Mutex<HashMap<i64, Cached>>);

struct Cached {
    class_version: (usize, i64),
    runs_left: i64,
    changes: Vec<MarkChange>,
}

fn closed() -> Refusal {
    Refusal::Conflict("the regrade has been applied or discarded".to_owned())
}

impl Office {
    /// By the assignment as the course file has it now.
    pub async fn start_regrade(
        &self,
        assignment: &str,
        actor: &str,
    ) -> Result<RegradePreview, Refusal> {
        let course = self.course.get();
        let assignment = course.assignment(assignment).ok_or(Refusal::NotFound("assignment"))?;
        match self.store.start_regrade(assignment, actor).await? {
            Ok(id) => self.regrade(id).await,
            Err(open) => Err(Refusal::Conflict(format!("apply or discard regrade {open} first"))),
        }
    }

    pub async fn regrade(&self, id: i64) -> Result<RegradePreview, Refusal> {
        let filter = RegradeFilter { id: Some(id), limit: 1, ..RegradeFilter::default() };
        let regrade =
            self.store.regrades(&filter).await?.pop().ok_or(Refusal::NotFound("regrade"))?;
        let changes = if regrade.is_open() { self.changes(&regrade).await? } else { Vec::new() };
        Ok(RegradePreview { regrade, changes })
    }

    /// Its answer still has the changes.
    pub async fn apply_regrade(&self, id: i64, actor: &str) -> Result<RegradePreview, Refusal> {
        let RegradePreview { regrade, changes } = self.regrade(id).await?;
        if regrade.state == RegradeState::Running {
            return Err(Refusal::Conflict(format!(
                "{} of its runs have yet to end",
                regrade.runs_left
            )));
        }
        let logged = changes.iter().map(|change| {
            json!({"student": change.student.id, "from": change.before, "to": change.after, "held_by_staff": change.held_by_staff})
        });
        match self.store.apply_regrade(&regrade, actor, logged.collect()).await? {
            true => Ok(RegradePreview {
                regrade: Regrade { state: RegradeState::Applied, ..regrade },
                changes,
            }),
            false => Err(closed()),
        }
    }

    pub async fn discard_regrade(&self, id: i64, actor: &str) -> Result<RegradePreview, Refusal> {
        match self.store.discard_regrade(&self.regrade(id).await?.regrade, actor).await? {
            true => self.regrade(id).await,
            false => Err(closed()),
        }
    }

    async fn changes(&self, regrade: &Regrade) -> Result<Vec<MarkChange>> {
        let (class, mut cache) = (self.class().await?, self.previews.0.lock().await);
        let (class_version, runs_left) = (class.version(), regrade.runs_left);
        cache.retain(|_, cached| cached.class_version == class_version);
        if let Some(cached) = cache.get(&regrade.id).filter(|cached| cached.runs_left == runs_left)
        {
            return Ok(cached.changes.clone());
        }
        let changes = self.work_out_changes(regrade, &class).await?;
        cache.insert(regrade.id, Cached { class_version, runs_left, changes: changes.clone() });
        Ok(changes)
    }

    async fn work_out_changes(&self, regrade: &Regrade, class: &Class) -> Result<Vec<MarkChange>> {
        let Some(index) =
            class.course.schemes.iter().position(|scheme| scheme.id == regrade.assignment)
        else {
            return Ok(Vec::new());
        };
        let results = self.store.regrade_results(regrade.id).await?;
        let mut handed_in = self.store.submissions_to(&regrade.assignment).await?;
        let mut changes = Vec::new();
        for record in class.by_name() {
            let before = &record.marks[index];
            let mut submissions =
                record.student.account_id.and_then(|id| handed_in.remove(&id)).unwrap_or_default();
            for submission in &mut submissions {
                let is_judged = submission.grade.digest().is_some_and(|old| !old.is_unjudged());
                if let Some((run, new)) =
                    results.get(&submission.id).filter(|(_, new)| !(is_judged && new.is_unjudged()))
                {
                    submission.grade = Grade::Counted(*run, new.clone());
                }
            }
            let scheme = &class.course.schemes[index];
            let after =
                Reckoning { scheme, submissions: &submissions, decisions: &before.decisions }
                    .mark();
            changes.extend(MarkChange::between(&record.student, before, &after));
        }
        Ok(changes)
    }
}
