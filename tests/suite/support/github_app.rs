//! GitHub Enterprise Server's side of an App: its tokens, checks, deliveries and private git.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::{Path as Segments, Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get, patch, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use gpugrade::demo::{Classroom, RunningServer};
use jiff::{SignedDuration, Timestamp};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::{Value, json};

use super::Scenario;

const APP_ID: u64 = 42;

/// The others take the installation's token.
pub fn has_own_access_rule(path: &str, headers: &HeaderMap) -> bool {
    is_user(path, headers)
        || ["/api/v3/app", "/login/"].iter().any(|start| path.starts_with(start))
        || path.ends_with("/installation")
        || path.contains(".git/")
}

fn is_user(path: &str, headers: &HeaderMap) -> bool {
    path == "/api/v3/user"
        && headers.get("authorization").is_some_and(|value| value == "Bearer user-token")
}

#[derive(Default)]
pub struct AppState {
    pub pem: String,
    public_key: Vec<u8>,
    pub repositories: PathBuf,
    pub tokens_granted: usize,
    pub checks: Vec<Value>,
    /// Stores this many updates with annotations, and answers 502.
    pub replies_to_lose: usize,
    /// Each attempt, with its payload.
    pub deliveries: Vec<(Value, Value)>,
    /// The server's address and the webhook's secret.
    hook: (String, String),
    /// The user whom the browser is signed in as.
    pub signed_in: Value,
    challenge: String,
}

#[derive(Clone)]
pub struct FakeApp(Arc<Mutex<AppState>>);

fn output(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), input).unwrap();
    child.wait_with_output().unwrap().stdout
}

impl FakeApp {
    pub fn new() -> Self {
        let pem = output(Command::new("openssl").args(["genrsa", "-traditional", "2048"]), b"");
        let public_key = output(
            Command::new("openssl").args(["rsa", "-RSAPublicKey_out", "-outform", "DER"]),
            &pem,
        );
        Self(Arc::new(Mutex::new(AppState {
            pem: String::from_utf8(pem).unwrap(),
            public_key,
            ..AppState::default()
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, AppState> {
        self.0.lock().unwrap()
    }

    pub fn around(&self, api: Router) -> Router {
        let app = Router::new()
            .route("/app-manifests/sample-code/conversions", post(convert))
            .route("/repos/sample-course/tasks/installation", get(installation))
            .route("/app/installations/7/access_tokens", post(grant))
            .route("/app/hook/deliveries", get(list_deliveries))
            .route("/app/hook/deliveries/{id}/attempts", post(redeliver))
            .route("/repos/sample-course/tasks/commits/{sha}/check-runs", get(list_checks))
            .route("/repos/sample-course/tasks/check-runs", post(create_check))
            .route("/repos/sample-course/tasks/check-runs/{id}", patch(update_check));
        let git = Router::new()
            .route("/sample-course/tasks.git/{*rest}", any(git))
            .with_state(self.clone());
        let sign_in = Router::new()
            .route("/login/oauth/authorize", get(authorize))
            .route("/login/oauth/access_token", post(exchange));
        let all = git
            .merge(sign_in.with_state(self.clone()))
            .nest("/api/v3", api.merge(app.with_state(self.clone())));
        all.layer(from_fn_with_state(self.clone(), answer_as_user))
    }

    pub async fn start(&self, course: &str, with_sign_in: bool) -> Scenario {
        let prepare = |room: &mut Classroom| {
            let (launcher, mut state) = (&mut room.launcher, self.state());
            launcher.listen = gpugrade::demo::free_address().unwrap().to_string();
            launcher.api_url += "/api/v3";
            (launcher.git_url, launcher.forge_token) = (String::new(), String::new());
            state.repositories = launcher.folder.clone();
            state.hook = (format!("http://{}", launcher.listen), launcher.secret.clone());
            let app = [("APP_ID", &*APP_ID.to_string()), ("APP_KEY", &state.pem)]
                .map(|(name, value)| (name, value.to_owned()));
            let client = [
                ("CLIENT_ID", "sample-client".to_owned()),
                ("CLIENT_SECRET", "sample-client-secret".to_owned()),
            ];
            let settings = app.into_iter().chain(client.into_iter().filter(|_| with_sign_in));
            launcher
                .environment
                .extend(settings.map(|(name, value)| (format!("GPUGRADE_{name}"), value)));
        };
        Scenario::start_in(course, &["--no-pacing"], |api| self.around(api), prepare).await
    }

    pub fn fail_to_deliver(&self, event: &str, payload: Value) {
        let deliveries = &mut self.state().deliveries;
        let id = deliveries.len();
        let attempt = json!({"id": id, "guid": format!("guid-{id}"), "delivered_at": Timestamp::now(), "status_code": 0, "event": event, "redelivery": false});
        deliveries.push((attempt, payload));
    }

    fn check_jwt(&self, headers: &HeaderMap) -> Result<(), StatusCode> {
        let verified = || {
            let (message, signature) = headers
                .get("authorization")?
                .to_str()
                .ok()?
                .strip_prefix("Bearer ")?
                .rsplit_once('.')?;
            let key = UnparsedPublicKey::new(
                &RSA_PKCS1_2048_8192_SHA256,
                self.state().public_key.clone(),
            );
            key.verify(message.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
            let claims: Value = serde_json::from_slice(
                &BASE64_URL_SAFE_NO_PAD.decode(message.split_once('.')?.1).ok()?,
            )
            .ok()?;
            let now = Timestamp::now().as_second();
            (claims["iss"] == APP_ID
                && claims["iat"].as_i64()? < now
                && (now..=now + 600).contains(&claims["exp"].as_i64()?))
            .then_some(())
        };
        verified().ok_or(StatusCode::UNAUTHORIZED)
    }
}

type Answer = Result<Json<Value>, StatusCode>;

async fn authorize(
    State(app): State<FakeApp>,
    Query(query): Query<HashMap<String, String>>,
) -> Redirect {
    app.state().challenge = query["code_challenge"].clone();
    Redirect::to(&format!("{}?code=sample-code&state={}", query["redirect_uri"], query["state"]))
}

async fn exchange(State(app): State<FakeApp>, Json(request): Json<Value>) -> Json<Value> {
    let proof = BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(
        &ring::digest::SHA256,
        request["code_verifier"].as_str().unwrap().as_bytes(),
    ));
    let is_right =
        proof == app.state().challenge && request["client_secret"] == "sample-client-secret";
    Json(if is_right {
        json!({"access_token": "user-token"})
    } else {
        json!({"error": "bad_verification_code"})
    })
}

async fn answer_as_user(State(app): State<FakeApp>, request: Request, next: Next) -> Response {
    if is_user(request.uri().path(), request.headers()) {
        return Json(app.state().signed_in.clone()).into_response();
    }
    next.run(request).await
}

async fn convert(State(app): State<FakeApp>) -> Json<Value> {
    Json(json!({
        "id": APP_ID, "html_url": "https://github.example/apps/sample", "pem": app.state().pem,
        "webhook_secret": "sample-webhook-secret", "client_id": "sample-client", "client_secret": "sample-client-secret",
    }))
}

async fn installation(State(app): State<FakeApp>, headers: HeaderMap) -> Answer {
    app.check_jwt(&headers).map(|()| Json(json!({"id": 7})))
}

async fn grant(State(app): State<FakeApp>, headers: HeaderMap) -> Answer {
    app.check_jwt(&headers)?;
    app.state().tokens_granted += 1;
    Ok(Json(
        json!({"token": "sample-token", "expires_at": Timestamp::now() + SignedDuration::from_hours(1)}),
    ))
}

async fn list_deliveries(State(app): State<FakeApp>, headers: HeaderMap) -> Answer {
    app.check_jwt(&headers)?;
    Ok(Json(app.state().deliveries.iter().rev().map(|(attempt, _)| attempt.clone()).collect()))
}

async fn redeliver(
    State(app): State<FakeApp>,
    Segments(id): Segments<usize>,
    headers: HeaderMap,
) -> Answer {
    app.check_jwt(&headers)?;
    let ((mut attempt, payload), (url, secret)) = {
        let state = app.state();
        (state.deliveries[id].clone(), state.hook.clone())
    };
    let (status, _) =
        RunningServer::deliver_to(&url, &secret, attempt["event"].as_str().unwrap(), &payload)
            .await
            .unwrap();
    (attempt["status_code"], attempt["redelivery"]) = (json!(status.as_u16()), json!(true));
    app.state().deliveries.push((attempt, payload));
    Ok(Json(json!({})))
}

async fn list_checks(State(app): State<FakeApp>, Segments(sha): Segments<String>) -> Json<Value> {
    let checks: Vec<_> =
        app.state().checks.iter().filter(|check| check["head_sha"] == sha).cloned().collect();
    Json(json!({"check_runs": checks}))
}

async fn create_check(State(app): State<FakeApp>, request: Json<Value>) -> Answer {
    let id = app.state().checks.len();
    app.state().checks.push(json!({"id": id, "annotations": []}));
    update_check(State(app), Segments(id), request).await
}

async fn update_check(
    State(app): State<FakeApp>,
    Segments(id): Segments<usize>,
    Json(request): Json<Value>,
) -> Answer {
    let new = request["output"]["annotations"].as_array().cloned().unwrap_or_default();
    if new.len() > 50 || request["output"]["summary"].as_str().unwrap().len() > 65_535 {
        return Err(StatusCode::UNPROCESSABLE_ENTITY);
    }
    let mut state = app.state();
    let loses_reply = !new.is_empty() && state.replies_to_lose > 0;
    state.replies_to_lose -= usize::from(loses_reply);
    let check = &mut state.checks[id];
    check.as_object_mut().unwrap().extend(request.as_object().unwrap().clone());
    check["annotations"].as_array_mut().unwrap().extend(new);
    check["output"]["annotations_count"] = json!(check["annotations"].as_array().unwrap().len());
    if loses_reply { Err(StatusCode::BAD_GATEWAY) } else { Ok(Json(check.clone())) }
}

async fn git(
    State(app): State<FakeApp>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    if header("authorization")
        != format!("Basic {}", BASE64_STANDARD.encode("x-access-token:sample-token"))
    {
        return StatusCode::NOT_FOUND.into_response();
    }
    let root: &Path = &app.state().repositories.clone();
    let mut backend = Command::new("git");
    backend.arg("http-backend").env("GIT_PROJECT_ROOT", root).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("PATH_INFO", &uri.path().replace(".git/", "/.git/")),
        ("QUERY_STRING", uri.query().unwrap_or("")),
        ("REQUEST_METHOD", method.as_str()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ]);
    let answer = output(&mut backend, &body);
    let (head, body) =
        answer.split_at(answer.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    let head = String::from_utf8_lossy(head);
    let content_type =
        head.lines().find_map(|line| line.strip_prefix("Content-Type: ")).unwrap().to_owned();
    ([("content-type", content_type)], body.to_vec()).into_response()
}
