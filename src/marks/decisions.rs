//! What staff have decided about one student's assignment. Stored as JSON.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::SubmissionId;
use crate::course::Points;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Decided<T> {
    pub value: T,
    pub by: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub reason: String,
    /// For points, the task's or the assignment's maximum at the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub out_of: Option<Points>,
}

impl Decided<Points> {
    pub fn was_out_of_other_than(&self, maximum: Points) -> bool {
        self.out_of.is_some_and(|then| then != maximum)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Decisions {
    /// The first instant that is late.
    #[schema(value_type = Option<Decided<String>>)]
    pub extension: Option<Decided<Timestamp>>,
    /// The whole mark. No penalty is taken from it.
    #[serde(rename = "override")]
    pub overridden: Option<Decided<Points>>,
    pub tasks: BTreeMap<String, Decided<Points>>,
    /// The submission that counts.
    pub pick: Option<Decided<SubmissionId>>,
    /// The points that were approved. They stand until staff approve or override again.
    pub approval: Option<Decided<Points>>,
}

impl Decisions {
    /// For two records that prove to be one student's. Where both have decided, the later stands.
    pub fn merged(mut self, other: Self) -> Self {
        fn later<T>(x: Option<Decided<T>>, y: Option<Decided<T>>) -> Option<Decided<T>> {
            x.into_iter().chain(y).max_by_key(|decided| decided.at)
        }
        for (task, decided) in other.tasks {
            let kept = later(self.tasks.remove(&task), Some(decided));
            self.tasks.extend(kept.map(|kept| (task, kept)));
        }
        Self {
            extension: later(self.extension, other.extension),
            overridden: later(self.overridden, other.overridden),
            pick: later(self.pick, other.pick),
            approval: later(self.approval, other.approval),
            tasks: self.tasks,
        }
    }
}
