//! Leads an instructor through making the course's GitHub App.

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::{Failure, Status, environment, print, usage};
use crate::github::Transport;
use crate::github::manifest::{self, RegisteredApp};
use crate::problem::Seed;
use crate::web::app_setup::{self, Setup};

const SETTINGS_FILE: &str = "gpugrade.env";

#[derive(clap::Args)]
pub struct Args {
    /// The address at which GitHub and students will reach the server
    #[arg(long, value_name = "URL")]
    url: String,
    /// The folder for the App's key, secrets and settings
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The organisation that will own the App [default: you]
    #[arg(long, value_name = "NAME")]
    org: Option<String>,
    /// What to call the App; GitHub lets you change it
    #[arg(long, default_value = "gpugrade")]
    name: String,
    /// Where this command waits for your browser
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081")]
    listen: String,
}

pub fn run(args: &Args) -> Result<Status, Failure> {
    tokio::runtime::Runtime::new()?.block_on(set_up(args))
}

async fn set_up(args: &Args) -> Result<Status, Failure> {
    let (server, endpoints) =
        (environment::web_address("--url", &args.url)?, environment::Endpoints::read()?);
    let owner = match &args.org {
        Some(org) if crate::roster::read_login(org).as_ref() == Some(org) => {
            format!("/organizations/{org}")
        }
        Some(_) => return Err(usage("--org takes an organisation's name")),
        None => String::new(),
    };
    // The key is handed out once, so it must be sure of a place.
    let folder = prepare(&args.out).map_err(usage)?;
    let listener = TcpListener::bind(&args.listen)
        .await
        .map_err(|error| usage(format!("cannot listen on {}: {error}", args.listen)))?;
    let (here, state) = (format!("http://{}", listener.local_addr()?), Seed::fresh()?.to_string());
    print(&format!(
        "Open this in a browser that is signed in to GitHub:\n\n  {here}/?state={state}\n\n\
         From another machine, forward the port first: ssh -L {port}:127.0.0.1:{port} HOST\n",
        port = listener.local_addr()?.port()
    ))?;
    let setup = Setup {
        target: format!("{}{owner}/settings/apps/new?state={state}", endpoints.web),
        manifest: manifest::manifest(&args.name, &server, &format!("{here}/created")).to_string(),
        api: Transport::new(&endpoints.api)?,
        state,
    };
    let mut settings = vec![("GPUGRADE_PUBLIC_URL".to_owned(), server)];
    settings.extend([
        ("GPUGRADE_GITHUB_API".to_owned(), endpoints.api),
        ("GPUGRADE_GIT_URL".to_owned(), endpoints.web),
    ]);
    let app = app_setup::serve(listener, setup).await?;
    save(&folder, &app, settings)?;
    print(&format!(
        "\nThe App is made, and its settings are in {file}. Next:\n\n\
         1. Install it on the course's repositories: {}/installations/new\n\
         2. Start the server with them: set -a; . {file}; gpugrade serve …\n",
        app.html_url,
        file = folder.join(SETTINGS_FILE).display()
    ))?;
    if app.webhook_secret.is_none() {
        print(
            "3. GitHub made no webhook secret. Copy the one in `webhook-secret` into the App's settings.\n",
        )?;
    }
    Ok(Status::Success)
}

fn prepare(folder: &Path) -> Result<PathBuf> {
    let cannot = || format!("cannot write to {}", folder.display());
    DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(cannot)?;
    tempfile::tempfile_in(folder).with_context(cannot)?;
    for name in [SETTINGS_FILE, "app-key.pem", "client-secret", "webhook-secret"] {
        anyhow::ensure!(
            !folder.join(name).exists(),
            "{} exists; choose another folder",
            folder.join(name).display()
        );
    }
    Ok(folder.canonicalize()?)
}

fn save(folder: &Path, app: &RegisteredApp, mut settings: Vec<(String, String)>) -> Result<()> {
    let write = |name: &str, text: &str| {
        let path = folder.join(name);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        anyhow::Ok(path.display().to_string())
    };
    let webhook_secret = app
        .webhook_secret
        .clone()
        .map_or_else(|| Seed::fresh().map(|seed| seed.to_string()), Ok)?;
    let secrets = [
        ("GPUGRADE_APP_KEY_FILE", write("app-key.pem", &app.pem)?),
        ("GPUGRADE_WEBHOOK_SECRET_FILE", write("webhook-secret", &webhook_secret)?),
        ("GPUGRADE_CLIENT_SECRET_FILE", write("client-secret", &app.client_secret)?),
        ("GPUGRADE_APP_ID", app.id.to_string()),
        ("GPUGRADE_CLIENT_ID", app.client_id.clone()),
    ];
    settings.extend(secrets.map(|(name, value)| (name.to_owned(), value)));
    let lines =
        settings.iter().map(|(name, value)| format!("{name}='{}'\n", value.replace('\'', r"'\''")));
    write(SETTINGS_FILE, &lines.collect::<String>()).map(drop)
}
