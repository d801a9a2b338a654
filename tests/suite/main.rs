//! Tests that run the real executables. They share one binary, which links once.
#![allow(clippy::unwrap_used)]

mod commands;
mod delivery;
mod gitea;
mod github_spec;
mod gpu;
mod kernels;
mod publishing;
mod restart;
mod sandbox;
mod scenarios;
mod support;
