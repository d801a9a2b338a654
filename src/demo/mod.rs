//! A course in miniature, on loopback: a stand-in for GitHub, a real git repository and a real
//! server. The demo, the scenario tests and the benchmark share it.
//!
//! Uses: `api`, `course`, `github`, `problem`.

pub mod class;
mod forge;
mod postgres;
mod repository;
mod server;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::Router;
use tempfile::TempDir;

pub use forge::{BOT, Comment, Forge, ForgeState, Status};
pub use postgres::{Postgres, test_database};
pub use repository::Repository;
pub use server::{Launcher, RunningServer, fetch, http};

pub struct Classroom {
    pub forge: Forge,
    pub repository: Repository,
    pub launcher: Launcher,
    _folder: TempDir,
}

impl Classroom {
    /// The base branch holds the sample templates. `wrap` can put layers around the forge's API.
    pub async fn new(
        program: &Path,
        course_file: &str,
        wrap: impl FnOnce(Router) -> Router,
    ) -> Result<Self> {
        Self::with_base(program, course_file, &class::kernel_templates(), wrap).await
    }

    pub async fn with_base(
        program: &Path,
        course_file: &str,
        base: &[(&str, &str)],
        wrap: impl FnOnce(Router) -> Router,
    ) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("gpugrade-").tempdir()?;
        let base: Vec<_> = base.iter().map(|(name, text)| (*name, text.as_bytes())).collect();
        let repository = Repository::create(folder.path(), &base)?;
        // The base branch takes the place of the template files.
        let lines = course_file.lines().filter(|line| !line.starts_with("template ="));
        std::fs::write(folder.path().join("course.toml"), lines.collect::<Vec<_>>().join("\n"))?;
        let forge = Forge::default();
        let launcher =
            Launcher::new(program.to_owned(), folder.path().to_owned(), forge.serve(wrap).await?)?;
        Ok(Self { forge, repository, launcher, _folder: folder })
    }

    /// Waits until `find` finds something on the forge.
    pub async fn wait_for<T>(
        &self,
        patience: Duration,
        find: impl Fn(&ForgeState) -> Option<T>,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            if let Some(found) = find(&self.forge.state()) {
                return Ok(found);
            }
            ensure!(
                started.elapsed() < patience,
                "nothing came in time. The server's log:\n{}",
                self.launcher.log()
            );
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Waits until both a commit's status and its comment are final, and returns the comment.
    pub async fn final_comment(&self, pr: i64, sha: &str) -> Result<String> {
        let find = |forge: &ForgeState| {
            let icon = match forge.status_of(sha)?.state.as_str() {
                "success" => '✅',
                "failure" => '❌',
                "error" => '⏳',
                _ => return None,
            };
            forge
                .bot_comments(pr)
                .into_iter()
                .find(|body| body.starts_with(icon) && body.contains(sha))
        };
        self.wait_for(Duration::from_secs(300), find).await
    }
}

/// For a server whose address must be known before it starts.
pub fn free_address() -> std::io::Result<std::net::SocketAddr> {
    std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()
}
