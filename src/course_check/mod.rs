//! `gpugrade check`: tests an assignment before students see it. Its solutions must pass. Its
//! template, its wrong solutions and mutations of its solutions must not.
//!
//! Uses: `api`, `course`, `grade`, `messages`, `problem`, `report`, `source`, `text`.

mod candidate;
mod checker;
mod dry_run;
mod mutation;

pub use checker::{Checker, Level};
