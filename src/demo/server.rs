//! A real `gpugrade serve`, as a child process.

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use axum::body::{Body, to_bytes};
use http::{Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::github::signature;

#[derive(Clone)]
pub struct Launcher {
    pub program: PathBuf,
    /// Holds `course.toml`, and gets the data folder and `server.log`.
    pub folder: PathBuf,
    pub api_url: String,
    pub git_url: String,
    /// The webhook's secret, and the admin token.
    pub secret: String,
    pub forge_token: String,
    pub arguments: Vec<String>,
}

/// It is killed when dropped.
pub struct RunningServer {
    pub process: Child,
    pub url: String,
    secret: String,
}

impl Launcher {
    /// For a stand-in forge, whose repositories lie in `folder`.
    pub fn new(program: PathBuf, folder: PathBuf, api_url: String) -> Result<Self> {
        let (git_url, secret) =
            (folder.display().to_string(), crate::problem::Seed::fresh()?.to_string());
        Ok(Self {
            program,
            folder,
            api_url,
            git_url,
            secret,
            forge_token: "sample-token".to_owned(),
            arguments: Vec::new(),
        })
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.join("server.log")).unwrap_or_default()
    }

    pub async fn start(&self) -> Result<RunningServer> {
        let mut command = Command::new(&self.program);
        command.args(["serve", "--listen", "127.0.0.1:0"]).args(&self.arguments);
        command
            .arg("--course")
            .arg(self.folder.join("course.toml"))
            .arg("--data")
            .arg(self.folder.join("data"));
        for (name, value) in [
            ("GPUGRADE_WEBHOOK_SECRET", &self.secret),
            ("GPUGRADE_ADMIN_TOKEN", &self.secret),
            ("GPUGRADE_GITHUB_TOKEN", &self.forge_token),
            ("GPUGRADE_GITHUB_API", &self.api_url),
            ("GPUGRADE_GIT_URL", &self.git_url),
        ] {
            command.env(name, value).env_remove(format!("{name}_FILE"));
        }
        let log = File::options().create(true).append(true).open(self.folder.join("server.log"))?;
        let mut process = command.stdout(Stdio::piped()).stderr(log).kill_on_drop(true).spawn()?;
        let mut lines =
            BufReader::new(process.stdout.take().context("the server has no output")?).lines();
        let Some(url) = lines
            .next_line()
            .await?
            .and_then(|line| Some(line.strip_prefix("listening on ")?.to_owned()))
        else {
            bail!("the server did not start:\n{}", self.log().trim());
        };
        Ok(RunningServer { process, url, secret: self.secret.clone() })
    }
}

impl RunningServer {
    /// Sends a signed webhook.
    pub async fn deliver(&self, event: &str, payload: &Value) -> Result<(StatusCode, Value)> {
        Self::deliver_to(&self.url, &self.secret, event, payload).await
    }

    pub async fn deliver_to(
        url: &str,
        secret: &str,
        event: &str,
        payload: &Value,
    ) -> Result<(StatusCode, Value)> {
        let body = payload.to_string();
        let request = Request::post(format!("{url}/webhook"))
            .header("content-type", "application/json")
            .header("x-github-event", event)
            .header("x-github-delivery", getrandom::u64().map_err(std::io::Error::other)?)
            .header(signature::HEADER, signature::sign(secret, body.as_bytes()));
        http(request.body(body)?).await
    }

    pub async fn api(&self, method: &str, path: &str) -> Result<(StatusCode, Value)> {
        let request = Request::builder().method(method).uri(format!("{}/api/v1{path}", self.url));
        http(
            request
                .header("authorization", format!("Bearer {}", self.secret))
                .body(String::new())?,
        )
        .await
    }
}

/// One plain HTTP request. A body that is no JSON comes back as null.
pub async fn http(request: Request<String>) -> Result<(StatusCode, Value)> {
    let response = Client::builder(TokioExecutor::new()).build_http().request(request).await?;
    let status = response.status();
    let body = to_bytes(Body::new(response.into_body()), usize::MAX).await?;
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}
