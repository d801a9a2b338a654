//! Secrets and endpoints, each from a variable or from the file that `…_FILE` names.

use std::env;

use url::Url;

use super::{Failure, usage};
use crate::github::oauth::OAuth;
use crate::github::{AppKey, Credentials, Transport};

/// An empty value is no value.
fn text(name: &str) -> Result<Option<String>, Failure> {
    let given = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    let bytes = match (given(name), given(&format!("{name}_FILE"))) {
        (Some(_), Some(_)) => return Err(usage(format!("both {name} and {name}_FILE are set"))),
        (Some(value), None) => value.into_encoded_bytes(),
        (None, Some(file)) => std::fs::read(&file)
            .map_err(|error| usage(format!("{name}_FILE: {}: {error}", file.display())))?,
        (None, None) => return Ok(None),
    };
    Ok(Some(crate::text::decode_source(&bytes).trim().to_owned()).filter(|value| !value.is_empty()))
}

pub fn optional(name: &str) -> Result<Option<String>, Failure> {
    match text(name)? {
        Some(value)
            if value.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) =>
        {
            Err(usage(format!("{name} must be one line of UTF-8 text")))
        }
        value => Ok(value),
    }
}

pub fn required(name: &str) -> Result<String, Failure> {
    optional(name)?.ok_or_else(|| usage(format!("set {name} or {name}_FILE")))
}

/// The files that hold secrets.
pub fn files() -> impl Iterator<Item = std::path::PathBuf> {
    let names = [
        "WEBHOOK_SECRET",
        "GITHUB_TOKEN",
        "ADMIN_TOKEN",
        "APP_KEY",
        "CLIENT_SECRET",
        "DATABASE_URL",
    ];
    let files = names.into_iter().filter_map(|name| env::var_os(format!("GPUGRADE_{name}_FILE")));
    files.map(std::path::PathBuf::from).filter(|file| file.is_file())
}

pub fn credentials() -> Result<Credentials, Failure> {
    match (optional("GPUGRADE_GITHUB_TOKEN")?, optional("GPUGRADE_APP_ID")?) {
        (Some(token), None) => Ok(Credentials::Token(token)),
        (None, Some(id)) => {
            let id = id.parse().map_err(|_| usage("GPUGRADE_APP_ID must be the App's number"))?;
            let pem = text("GPUGRADE_APP_KEY")?
                .ok_or_else(|| usage("set GPUGRADE_APP_KEY or GPUGRADE_APP_KEY_FILE"))?;
            let key = AppKey::new(id, &pem)
                .map_err(|error| usage(format!("GPUGRADE_APP_KEY: {error}")))?;
            Ok(Credentials::App(Box::new(key)))
        }
        (Some(_), Some(_)) => {
            Err(usage("both GPUGRADE_GITHUB_TOKEN and GPUGRADE_APP_ID are set; choose one"))
        }
        (None, None) => Err(usage(
            "set GPUGRADE_GITHUB_TOKEN or GPUGRADE_GITHUB_TOKEN_FILE, or make an App with `gpugrade github-app`",
        )),
    }
}

pub struct Endpoints {
    pub api: String,
    /// For git, and for browsers.
    pub web: String,
}

impl Endpoints {
    pub fn read() -> Result<Self, Failure> {
        let api =
            optional("GPUGRADE_GITHUB_API")?.unwrap_or_else(|| "https://api.github.com".to_owned());
        let given = optional("GPUGRADE_GIT_URL")?;
        Ok(Self { web: git_url(&api, given.as_deref()).map_err(usage)?, api })
    }

    /// Then whoever reads its comments can reach the server where it listens.
    pub fn is_on_this_machine(&self) -> bool {
        crate::text::is_loopback(&self.api)
    }
}

/// Git gets the API's token, so by default it goes to the API's own site.
fn git_url(api: &str, given: Option<&str>) -> Result<String, &'static str> {
    let url = Url::parse(api).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("GPUGRADE_GITHUB_API must be an http or https URL")?;
    let (origin, host) = (url.origin().ascii_serialization(), url.host_str().unwrap_or_default());
    let own = if host == "api.github.com" || host.ends_with(".ghe.com") {
        Some(origin.replacen("://api.", "://", 1))
    } else {
        let site = |path| api.trim_end_matches('/').strip_suffix(path).map(str::to_owned);
        ["/api/v3", "/api/v1"].into_iter().find_map(site)
    };
    let is_github =
        |address: &str| Url::parse(address).is_ok_and(|url| url.host_str() == Some("github.com"));
    match (given, own) {
        (Some(given), Some(own)) if is_github(given) && !is_github(&own) => {
            Err("GPUGRADE_GIT_URL would send another host's token to github.com; unset it")
        }
        (Some(given), _) => Ok(given.trim_end_matches('/').to_owned()),
        (None, own) => Ok(own.unwrap_or(origin)),
    }
}

/// The server's own, without a final slash.
pub fn web_address(name: &str, given: &str) -> Result<String, Failure> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && url.path() == "/" && url.query().is_none()
    };
    let url = Url::parse(given).ok().filter(is_plain);
    let wrong = || {
        usage(format!("{name} must be an address with no path, such as https://grader.example.edu"))
    };
    url.map(|url| url.origin().ascii_serialization()).ok_or_else(wrong)
}

/// `server` is its own public address.
pub fn oauth(endpoints: &Endpoints, server: Option<&str>) -> Result<Option<OAuth>, Failure> {
    let Some(client_id) = optional("GPUGRADE_CLIENT_ID")? else { return Ok(None) };
    let server = server.ok_or_else(|| usage("signing in with GitHub needs GPUGRADE_PUBLIC_URL"))?;
    Ok(Some(OAuth {
        client_id,
        client_secret: required("GPUGRADE_CLIENT_SECRET")?,
        callback: format!("{server}/sign-in/callback"),
        web_url: endpoints.web.clone(),
        web: Transport::new(&endpoints.web).map_err(usage)?,
        api: Transport::new(&endpoints.api).map_err(usage)?,
    }))
}

#[cfg(test)]
mod tests {
    use super::git_url;

    #[test]
    fn git_gets_the_token_only_on_the_site_of_the_api() {
        for (api, git) in [
            ("https://api.github.com/", "https://github.com"),
            ("https://api.school.ghe.com", "https://school.ghe.com"),
            ("https://git.example.edu/api/v3/", "https://git.example.edu"),
            ("http://example.edu:3000/gitea/api/v1", "http://example.edu:3000/gitea"),
            ("https://api.example.edu/rest", "https://api.example.edu"),
        ] {
            assert_eq!(git_url(api, None).unwrap(), git);
        }
        assert!(git_url("https://api.school.ghe.com", Some("https://github.com")).is_err());
        assert!(git_url("https://proxy.example.edu", Some("https://github.com")).is_ok());
    }
}
