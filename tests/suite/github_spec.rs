//! Against GitHub's own example payloads and OpenAPI description. See docs/testing.md.

use std::fs;
use std::path::PathBuf;

use gpugrade::github::event::{self, Event};
use serde_json::{Value, json};

use crate::support::{Scenario, Seen, course, task};

fn reference(name: &str) -> PathBuf {
    PathBuf::from(
        std::env::var_os("GPUGRADE_TEST_GITHUB_SPEC")
            .expect("GPUGRADE_TEST_GITHUB_SPEC names a folder"),
    )
    .join(name)
}

fn read_json(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
#[cfg_attr(not(feature = "test-github-spec"), ignore = "needs GitHub's examples")]
fn the_example_payloads_parse() {
    let mut outcomes = Vec::new();
    for path in fs::read_dir(reference("webhooks")).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(name) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".json") else {
            continue;
        };
        let event = name.split('.').next().unwrap();
        let read = event::read(event, &fs::read(&path).unwrap()).unwrap().map(|(_, event)| event);
        if let Some(Event::Rerequest(request)) = &read {
            outcomes.push(format!("{name} {}", &request.sha[..4]));
        }
        if let Some(Event::PullRequest(sighting)) = read {
            let seen = sighting.seen;
            let payload = read_json(path.clone());
            assert_eq!(
                json!([seen.repo, seen.number, seen.sha]),
                json!([
                    payload["repository"]["full_name"],
                    payload["number"],
                    payload["pull_request"]["head"]["sha"]
                ])
            );
            outcomes.push(format!(
                "{} {}",
                name.trim_start_matches("pull_request."),
                seen.wants_grade
            ));
        }
    }
    outcomes.sort();
    let expected = "check_run.rerequested d6fd, check_suite.rerequested ec26, closed false, converted_to_draft false, opened true, opened.null-body true, ready_for_review true, reopened true, synchronize true";
    assert_eq!(outcomes.join(", "), expected);
}

#[tokio::test]
#[cfg_attr(not(feature = "test-github-spec"), ignore = "needs GitHub's OpenAPI description")]
async fn our_requests_conform_to_the_openapi_description() {
    let scenario = Scenario::start(&course("", &[task("a", "transpose", "")])).await;
    for _ in 0..2 {
        scenario.comment(1, &scenario.submit(1, &[]).await).await;
    }

    let expected = [
        "issues/create-comment",
        "issues/list-comments",
        "issues/update-comment",
        "pulls/list",
        "repos/create-commit-status",
        "users/get-authenticated",
    ];
    assert_eq!(conforming_operations(scenario.requests()), expected);
}

#[tokio::test]
#[cfg_attr(not(feature = "test-github-spec"), ignore = "needs GitHub's OpenAPI description")]
async fn an_apps_requests_conform_too() {
    let expected = [
        "apps/create-installation-access-token",
        "apps/get-repo-installation",
        "apps/list-webhook-deliveries",
        "apps/redeliver-webhook-delivery",
        "checks/create",
        "checks/list-for-ref",
        "checks/update",
        "issues/create-comment",
        "issues/list-comments",
        "issues/update-comment",
        "pulls/list",
    ];
    assert_eq!(conforming_operations(crate::app::play_a_course().await), expected);
}

fn conforming_operations(requests: Vec<Seen>) -> Vec<String> {
    let spec = read_json(reference("rest-subset.json"));
    let mut operations = std::collections::BTreeSet::new();
    for request in requests.into_iter().filter(|request| !request.uri.path().contains(".git/")) {
        let path = request.uri.path().trim_start_matches("/api/v3");
        let fits = |template: &&String| {
            let (ours, theirs): (Vec<_>, Vec<_>) =
                (path.split('/').collect(), template.split('/').collect());
            ours.len() == theirs.len()
                && ours
                    .iter()
                    .zip(theirs)
                    .all(|(ours, theirs)| *ours == theirs || theirs.starts_with('{'))
        };
        let template = spec["paths"]
            .as_object()
            .unwrap()
            .keys()
            .find(fits)
            .unwrap_or_else(|| panic!("{request:?}"));
        let operation = &spec["paths"][template][request.method.as_str().to_lowercase()];
        operations
            .insert(operation["operationId"].as_str().unwrap_or_else(|| panic!("{request:?}")));
        assert!(request.headers.contains_key("user-agent"));

        let resolve = |item: &Value| {
            item["$ref"]
                .as_str()
                .map_or(item.clone(), |path| spec.pointer(&path[1..]).unwrap().clone())
        };
        let parameters: Vec<Value> =
            operation["parameters"].as_array().into_iter().flatten().map(resolve).collect();
        for (name, value) in
            url::form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes())
        {
            let parameter = parameters
                .iter()
                .find(|known| known["name"] == *name && known["in"] == "query")
                .unwrap();
            assert!(jsonschema::is_valid(
                &parameter["schema"],
                &serde_json::from_str(&value).unwrap_or(json!(value))
            ));
        }
        let mut schema = operation["requestBody"]["content"]["application/json"]["schema"].clone();
        let is_required = operation["requestBody"]["required"] == true;
        assert_eq!(is_required, !request.body.is_null(), "{request:?}");
        if is_required {
            schema["additionalProperties"] = json!(false);
            jsonschema::validate(&schema, &request.body).unwrap();
            assert_eq!(request.headers["content-type"], "application/json");
        }
    }
    operations.into_iter().map(String::from).collect()
}
