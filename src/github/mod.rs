//! The forge: its webhooks, its git repositories and its API. GitHub, or Gitea.

mod client;
pub mod event;
mod git;
pub mod publisher;
pub mod signature;
pub mod snapshot;

pub use client::Client;
pub use git::Remote;
