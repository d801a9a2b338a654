//! Sessions, keys and forms, below the browser.

use gpugrade::demo::fetch;
use http::{Request, Response, StatusCode};
use serde_json::json;

use crate::support::{Scenario, course, quick_task};

async fn send(
    scenario: &Scenario,
    path: &str,
    headers: &[(&str, &str)],
    form: Option<&str>,
) -> Response<String> {
    let request = Request::builder()
        .method(if form.is_some() { "POST" } else { "GET" })
        .uri(format!("{}{path}", scenario.server.url));
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    fetch(request.body(form.unwrap_or_default().to_owned()).unwrap()).await.unwrap()
}

/// The session's cookie, and what its forms carry.
async fn sign_in(scenario: &Scenario, token: &str) -> (String, String) {
    let answer = send(scenario, "/sign-in", &[], Some(&format!("token={token}"))).await;
    let cookie =
        answer.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
    let page = send(scenario, "/", &[("cookie", &cookie)], None).await.into_body();
    (cookie, format!("csrf={}", &page.split_once(r#"name="csrf" value=""#).unwrap().1[..64]))
}

#[tokio::test]
async fn a_comments_link_opens_its_own_run_and_nothing_else() {
    let scenario =
        Scenario::start(&course("edits = { flag = ['**'] }", &[quick_task("a", 1)])).await;
    let comment = scenario.comment(1, &scenario.submit(1, &[("a", "right")]).await).await;
    scenario.comment(2, &scenario.submit(2, &[]).await).await;
    let key = &comment.split_once("/runs/1?").unwrap().1[..36];
    let page = send(&scenario, &format!("/runs/1?{key}"), &[], None).await;
    assert!(
        page.body().contains("Passed: 1/1") && !page.body().contains("Flagged"),
        "{}",
        page.body()
    );
    assert!(
        page.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'none'")
    );

    let pages = [
        "/",
        "/runs/2",
        "/runs",
        "/gradebook",
        "/gradebook.csv",
        "/students/1",
        "/assignments/a",
        "/assignments/a/review",
        "/regrades/1",
        "/leaderboard",
        "/audit",
        "/tokens",
    ];
    for path in pages
        .map(|path| format!("{path}?{key}"))
        .into_iter()
        .chain(["/runs/1".to_owned(), "/runs/1?key=".to_owned()])
    {
        let answer = send(&scenario, &path, &[], None).await;
        assert!(
            answer.headers()["location"].to_str().unwrap().starts_with("/sign-in?next="),
            "{path}"
        );
    }
    scenario.save_course(&format!("leaderboard = 'public'\n{}", course("", &[quick_task("a", 1)])));
    scenario.call("POST", "/course/reload", "").await;
    assert_eq!(send(&scenario, "/leaderboard", &[], None).await.status(), StatusCode::OK);
}

#[tokio::test]
async fn every_form_needs_its_session_its_site_and_its_scope() {
    let scenario = Scenario::start(&course("", &[quick_task("a", 1)])).await;
    scenario.comment(1, &scenario.submit(1, &[]).await).await;
    let reader = scenario.call("POST", "/tokens", json!({"name": "reader", "scope": "read"})).await;
    let (admin, reader) = (
        sign_in(&scenario, &scenario.room.launcher.secret).await,
        sign_in(&scenario, reader["secret"].as_str().unwrap()).await,
    );
    let fields = "what=override&value=1&reason=x&back=//elsewhere.example&act=apply&on_leaderboard=false&name=x&scope=read&file=";
    let forms = [
        "/roster",
        "/assignments/a/regrade",
        "/regrades/1",
        "/students/1",
        "/students/1/marks/a",
        "/runs/1/rerun",
        "/runs/1/cancel",
        "/tokens",
        "/tokens/1/revoke",
    ];
    for path in forms {
        for (cookie, csrf, site) in [
            (&admin.0, "", "same-origin"),
            (&admin.0, &reader.1, "same-origin"),
            (&admin.0, &admin.1, "same-site"),
            (&reader.0, &reader.1, "same-origin"),
        ] {
            let answer = send(
                &scenario,
                path,
                &[("cookie", cookie), ("sec-fetch-site", site)],
                Some(&format!("{csrf}&{fields}")),
            )
            .await;
            assert_eq!(answer.status(), StatusCode::FORBIDDEN, "{path} {site}");
        }
    }
    let done = send(
        &scenario,
        "/students/1/marks/a",
        &[("cookie", &admin.0)],
        Some(&format!("{}&{fields}", admin.1)),
    )
    .await;
    assert_eq!(done.headers()["location"], "/");
    assert_eq!(scenario.call("GET", "/audit", "").await["entries"].as_array().unwrap().len(), 2);

    scenario.call("DELETE", "/tokens/1", "").await;
    send(&scenario, "/sign-out", &[("cookie", &admin.0)], Some(&admin.1)).await;
    for cookie in [&reader.0, &admin.0] {
        assert_eq!(
            send(&scenario, "/gradebook", &[("cookie", cookie)], None).await.status(),
            StatusCode::SEE_OTHER
        );
    }
    let token = format!("token={}", scenario.room.launcher.secret);
    let answer = send(&scenario, "/sign-in", &[("x-forwarded-proto", "https")], Some(&token)).await;
    let cookie = answer.headers()["set-cookie"].to_str().unwrap();
    assert!(
        cookie.starts_with("__Host-") && cookie.ends_with("HttpOnly; SameSite=Lax; Secure"),
        "{cookie}"
    );
}

#[tokio::test]
async fn an_approval_covers_only_the_commit_that_was_seen() {
    let scenario =
        Scenario::start(&course("edits = { flag = ['**'] }", &[quick_task("a", 1)])).await;
    let (cookie, csrf) = sign_in(&scenario, &scenario.room.launcher.secret).await;
    let page = async |path| send(&scenario, path, &[("cookie", &cookie)], None).await.into_body();
    let approve = async |seen: i64| {
        let form = format!("{csrf}&what=approval&value=1&back=/&seen={seen}");
        send(&scenario, "/students/1/marks/a", &[("cookie", &cookie)], Some(&form)).await.status()
    };
    for submission in [1, 2] {
        let files = [("a", "right"), ("a.cl", "/*\x1b] */ hidden(); /*\x07\0*/")];
        scenario.comment(1, &scenario.submit(1, &files).await).await;
        assert!(
            page("/").await.contains("An edit is flagged")
                && page("/assignments/a/review").await.contains(" hidden(); ")
        );
        assert_eq!(
            [approve(submission - 1).await, approve(submission).await],
            [StatusCode::CONFLICT, StatusCode::SEE_OTHER]
        );
        assert!(!page("/").await.contains("An edit is flagged"));
    }
}
