//! `kill -9`, at chosen points and at arbitrary ones.

use std::time::Duration;

use http::Method;

use crate::support::{
    ENDLESS, Mishap, Scenario, assert_comment, course, kernel, task, transpose_after,
};

fn one_task() -> String {
    course("ragged = 'off'", &[task("a", "transpose", "timeout = '10m'")])
}

#[tokio::test]
async fn a_submission_survives_a_kill_at_each_stage() {
    let mut scenario = Scenario::start(&one_task()).await;
    scenario.expect([Mishap::Stall]);
    let sha = scenario.submit(1, &[("a.cl", &kernel("transpose_naive", &[]))]).await;
    scenario.restart().await;

    scenario.run_in_state(1, "running").await;
    scenario.restart().await;

    scenario
        .wait_for(|_| {
            scenario.requests().iter().find(|request| request.creates_comment()).map(drop)
        })
        .await;
    scenario.restart().await;

    scenario
        .wait_for(|_| {
            scenario.requests().iter().find(|request| request.method == Method::PATCH).map(drop)
        })
        .await;
    assert_comment("after_restarts", &scenario.comment(1, &sha).await);
}

#[tokio::test]
async fn every_accepted_submission_survives_many_kills() {
    let mut scenario = Scenario::start(&one_task()).await;
    let (right, mut accepted) = (kernel("transpose_naive", &[]), Vec::new());
    for (pr, pause) in (1..).zip([0, 3, 8, 15, 25, 40, 60, 90, 130, 200, 400, 900]) {
        let files: &[(&str, &str)] = if pr % 4 == 0 { &[("a.cl", &right)] } else { &[] };
        accepted.push((pr, scenario.submit(pr, files).await));
        tokio::time::sleep(Duration::from_millis(pause)).await;
        scenario.restart().await;
    }
    for (pr, sha) in accepted {
        let expected = if pr % 4 == 0 { "✅ **Passed: 1/1" } else { "❌ **Not passed: 0/1" };
        assert!(scenario.comment(pr, &sha).await.starts_with(expected));
    }
}

fn descendants(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    let children: Vec<u32> = lists
        .collect::<Vec<_>>()
        .join(" ")
        .split_whitespace()
        .map(|pid| pid.parse().unwrap())
        .collect();
    children.into_iter().flat_map(|child| descendants(child).into_iter().chain([child])).collect()
}

#[tokio::test]
async fn a_killed_server_takes_its_sandboxes_with_it() {
    let mut scenario = Scenario::start(&one_task()).await;
    scenario.submit(1, &[("a.cl", &transpose_after(ENDLESS))]).await;
    let server = scenario.server.process.id().unwrap();
    let is_runner = |pid: &u32| {
        std::fs::read(format!("/proc/{pid}/cmdline"))
            .is_ok_and(|line| line.starts_with(gpugrade::device::RUNNER.as_bytes()))
    };
    let runner = scenario.wait_for(|_| descendants(server).into_iter().find(is_runner)).await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert!(is_runner(&runner));

    scenario.server.process.kill().await.unwrap();
    scenario.wait_for(|_| (!is_runner(&runner)).then_some(())).await;
}
