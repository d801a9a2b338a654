//! Tests that run the real executables. They share one binary, which links once.
#![allow(clippy::unwrap_used)]

mod commands;
mod delivery;
mod explanations;
mod gitea;
mod github_spec;
mod gpu;
mod kernels;
mod publishing;
mod restart;
mod sandbox;
mod sanitizers;
mod scenarios;
mod stored_data;
mod support;
