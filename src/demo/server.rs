//! A real `gpugrade serve`, as a child process.

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use axum::body::{Body, to_bytes};
use http::{Request, Response, StatusCode};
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
    pub environment: Vec<(String, String)>,
    pub listen: String,
    /// The data folder's name.
    pub data: String,
}

/// It is killed when dropped.
pub struct RunningServer {
    pub process: Child,
    pub url: String,
    secret: String,
}

impl Launcher {
    /// Shortens leases and the waits between tries.
    pub fn speed_up(&mut self, factor: u32) {
        self.environment.push(("GPUGRADE_TEST_SPEED".to_owned(), factor.to_string()));
    }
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
            environment: Vec::new(),
            data: "data".to_owned(),
            listen: "127.0.0.1:0".to_owned(),
        })
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.join("server.log")).unwrap_or_default()
    }

    pub async fn start(&self) -> Result<RunningServer> {
        let mut command = self.command();
        command.args(["serve", "--listen", &self.listen]).args(&self.arguments);
        command
            .arg("--course")
            .arg(self.folder.join("course.toml"))
            .arg("--data")
            .arg(self.folder.join(&self.data));
        for (name, value) in [
            ("GPUGRADE_WEBHOOK_SECRET", &self.secret),
            ("GPUGRADE_ADMIN_TOKEN", &self.secret),
            ("GPUGRADE_GITHUB_TOKEN", &self.forge_token),
            ("GPUGRADE_GITHUB_API", &self.api_url),
            ("GPUGRADE_GIT_URL", &self.git_url),
        ] {
            command.env(name, value);
        }
        command.envs(self.environment.clone());
        let (process, url) = self.spawn(command, "listening on ").await?;
        Ok(RunningServer { process, url, secret: self.secret.clone() })
    }

    /// With a data folder of that name. It is killed when dropped.
    pub async fn start_worker(
        &self,
        name: &str,
        database: &str,
        arguments: &[&str],
    ) -> Result<Child> {
        let mut command = self.command();
        command.arg("worker").arg("--data").arg(self.folder.join(name)).args(arguments);
        command.envs(self.environment.clone()).env("GPUGRADE_DATABASE_URL", database);
        Ok(self.spawn(command, "working as ").await?.0)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // The settings of a real course must not reach this one.
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(|name| {
                name.starts_with("GPUGRADE_")
                    && !["GPUGRADE_LOG", "GPUGRADE_TOOLCHAIN"].contains(&name)
            }) {
                command.env_remove(name);
            }
        }
        command
    }

    /// Waits for its first line, and returns what follows `greeting` there.
    async fn spawn(&self, mut command: Command, greeting: &str) -> Result<(Child, String)> {
        let log = File::options().create(true).append(true).open(self.folder.join("server.log"))?;
        let mut process = command.stdout(Stdio::piped()).stderr(log).kill_on_drop(true).spawn()?;
        let line = BufReader::new(process.stdout.take().context("it has no output")?)
            .lines()
            .next_line()
            .await?;
        match line.as_deref().and_then(|line| line.strip_prefix(greeting)) {
            Some(rest) => Ok((process, rest.to_owned())),
            None => bail!("gpugrade did not start:\n{}", self.log().trim()),
        }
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
        self.api_with(method, path, "").await
    }

    pub async fn api_with(
        &self,
        method: &str,
        path: &str,
        body: impl ToString,
    ) -> Result<(StatusCode, Value)> {
        http(self.request(method, path).body(body.to_string())?).await
    }

    /// For the API, with the admin token.
    pub fn request(&self, method: &str, path: &str) -> http::request::Builder {
        let request = Request::builder().method(method).uri(format!("{}/api/v1{path}", self.url));
        request.header("authorization", format!("Bearer {}", self.secret))
    }
}

/// One plain HTTP request. A body that is no JSON comes back as null.
pub async fn http(request: Request<String>) -> Result<(StatusCode, Value)> {
    let response = fetch(request).await?;
    Ok((response.status(), serde_json::from_str(response.body()).unwrap_or_default()))
}

pub async fn fetch(request: Request<impl Into<Body>>) -> Result<Response<String>> {
    let response =
        Client::builder(TokioExecutor::new()).build_http().request(request.map(Into::into)).await?;
    let (parts, body) = response.into_parts();
    let body = to_bytes(Body::new(body), usize::MAX).await?;
    Ok(Response::from_parts(parts, String::from_utf8_lossy(&body).into_owned()))
}
