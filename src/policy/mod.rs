//! What an event does, when a commit counts as handed in, whose it is, and which run is its
//! result. These are pure functions; `store` reads their inputs and writes their outcome. Which
//! submission makes the mark is in `marks`.
//!
//! Uses: `course`, `marks`, `report`.

mod assignments;
mod credit;
mod dating;
mod events;
mod reruns;
mod runs;

pub use assignments::is_renamed;
pub use credit::Credit;
pub use dating::{Dated, Missed, Uptime};
pub use events::{
    Account, BaseOwner, Delivery, Effect, HandIn, Known, Observation, Source, effect, is_old_news,
};
pub use reruns::{Rerun, cause_of_students_rerun, keep_results, lasting_results, rerun_limit};
pub use runs::{Cause, RunFacts, RunState, standing};
