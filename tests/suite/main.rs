//! Tests that run the real executables. They share one binary, which links once.
#![allow(clippy::unwrap_used)]

mod api;
mod app;
mod chaos;
mod commands;
mod comment_commands;
mod containers;
mod containment;
mod dashboard;
mod dashboard_access;
mod delivery;
mod explanations;
mod first_hour;
mod gitea;
mod github_spec;
mod gpu;
mod gpu_cuda;
mod gpu_tricks;
mod kernels;
mod manual;
mod operations;
mod pipelines;
mod problems;
mod programs;
mod publishing;
mod restart;
mod sandbox;
mod sanitizers;
mod scenarios;
mod slurm;
mod speed;
mod stored_data;
mod support;
mod term;
mod vulkan;
mod workers;
