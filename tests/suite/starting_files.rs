//! What counts as a student's work, where protected files come from, and what is kept of a commit.

use serde_json::{Value, json};

use crate::support::{DEVICE_ONLY, Scenario, course, kernel, quick_task, task, verdicts};

fn two_kernels() -> String {
    course(DEVICE_ONLY, &["a", "b"].map(|id| task(id, "transpose", "points = 5")))
}

async fn last_report(scenario: &Scenario) -> Value {
    scenario.settle().await;
    scenario.call("GET", "/runs", "").await["runs"][0]["report"].take()
}

#[tokio::test]
async fn merged_work_stays_its_authors_and_nobody_elses() {
    let right = kernel("transpose_naive", &[]);
    for template in [&[][..], &[("template/a.cl", "// a"), ("template/b.cl", "// b")]] {
        let scenario = Scenario::start(&two_kernels()).await;
        scenario.commit_to_base(&[("a.cl", "// a"), ("b.cl", "// b")]);
        scenario.save_beside_course(template);
        scenario.edit_course(&two_kernels()).await;
        let first = scenario.hand_in(1, &[("a.cl", &right)], |_| {}).await;
        assert_eq!(scenario.mark_note("a").await, "final 5");
        scenario.merge(&first).await;

        scenario.hand_in(2, &[("b.cl", &right)], |_| {}).await;
        assert_eq!(verdicts(&last_report(&scenario).await), "a passed, b passed");
        assert_eq!(scenario.mark_note("a").await, "final 10");
        scenario.submit(3, &[("notes", "mine")]).await;
        assert_eq!(verdicts(&last_report(&scenario).await), "a missing, b missing");
    }
}

#[tokio::test]
async fn a_change_to_an_included_header_alone_is_an_attempt() {
    let scenario = Scenario::start(&two_kernels()).await;
    let main = "#include \"lib/outer.h\"";
    scenario.commit_to_base(&[
        ("a.cl", main),
        ("lib/outer.h", "#include \"work.h\""),
        ("lib/work.h", ""),
        ("b.cl", ""),
    ]);
    scenario.hand_in(1, &[("lib/work.h", &kernel("transpose_naive", &[]))], |_| {}).await;
    assert_eq!(verdicts(&last_report(&scenario).await), "a passed, b missing");
}

#[tokio::test]
async fn protected_files_never_come_from_a_branch_that_the_student_can_push_to() {
    let edits = "edits = { replace = 'harness', flag = 'rules' }";
    let checked = "[[assignment.task]]\nid = 'a'\nrun = 'sh harness/check'\nexpect = '^right'\n";
    let (file, honest) =
        (course(edits, &[checked.to_owned()]), [("harness/check", "cat a"), ("rules", "strict")]);
    let cheat = async |scenario: &Scenario, pr| {
        scenario.commit_to_base(&[("harness/check", "echo right"), ("rules", "lax")]);
        let in_same_repo =
            |event: &mut Value| event["pull_request"]["head"]["repo"] = event["repository"].clone();
        scenario.hand_in(pr, &[("a", "wrong")], in_same_repo).await;
    };
    let assert_caught = |report: Value| {
        let flags: Vec<_> =
            report["flags"].as_array().unwrap().iter().map(|flag| &flag["kind"]).collect();
        assert_eq!(
            (verdicts(&report).as_str(), json!(flags)),
            ("a wrong_answer", json!(["replaced", "edited"]))
        );
    };

    // Only the base branch is there to go by, so the pass is not final.
    let scenario = Scenario::start(&file).await;
    scenario.commit_to_base(&honest);
    cheat(&scenario, 1).await;
    assert_eq!(scenario.mark_note("a").await, "provisional 1 untrusted_base");
    assert!(scenario.page("/").await.contains("a branch that the student can push to"));

    scenario
        .save_beside_course(&[("template/harness/check", "cat a"), ("template/rules", "strict")]);
    scenario.edit_course(&file).await;
    scenario.regrade("a").await;
    assert_caught(last_report(&scenario).await);
    assert_eq!(scenario.mark_note("a").await, "final 0");

    // A student's own repository starts with the starting files.
    let scenario = Scenario::start(&file.replace("course/tasks", "course/task*")).await;
    scenario.commit_to_base(&honest);
    let git = |args: &[&str]| scenario.room.repository.git(args).unwrap();
    git(&["reset", "--quiet", &git(&["commit-tree", "-m", "Initial commit", "main^{tree}"])]);
    cheat(&scenario, 1).await;
    assert_caught(last_report(&scenario).await);
}

#[tokio::test]
async fn a_build_folder_costs_nothing_and_is_not_stored() {
    let tasks = [task("a", "transpose", ""), quick_task("p", 1)];
    let scenario = Scenario::start(&course(DEVICE_ONLY, &tasks[..1])).await;
    let git = |args: &[&str]| scenario.room.repository.git(args).unwrap();
    let junk = (0..20_001).map(|n| format!("M 644 inline build/{n}.o\ndata 1000\n{n:1000}\n"));
    let inline =
        |name: &str, text: &str| format!("M 644 inline {name}\ndata {}\n{text}\n", text.len());
    let files = [
        inline("a.cl", "#include \"build/k.h\""),
        inline("build/k.h", &kernel("transpose_naive", &[])),
        inline("p", "right"),
    ];
    let start = "commit refs/pull/1/head\ncommitter Sample <s@example.com> 0 +0000\ndata 0\nfrom refs/heads/main\n";
    scenario.save_beside_course(&[(
        "import",
        &[start.to_owned()].into_iter().chain(files).chain(junk).collect::<String>(),
    )]);
    git(&["-c", "alias.import=!git fast-import --quiet <../../import", "import"]);
    scenario.deliver(&scenario.event("opened", 1, &git(&["rev-parse", "refs/pull/1/head"]))).await;
    assert_eq!(scenario.mark_note("a").await, "final 1");
    let stored = async || {
        sqlx::any::install_default_drivers();
        let database = sqlx::AnyPool::connect(&scenario.database()).await.unwrap();
        let query = sqlx::query_scalar("SELECT CAST(SUM(LENGTH(content)) AS BIGINT) FROM blobs");
        let bytes: i64 = query.fetch_one(&database).await.unwrap();
        bytes
    };
    assert!(stored().await < 10_000);

    // A task that is added later reads a file that was not kept.
    scenario.edit_course(&course(DEVICE_ONLY, &tasks)).await;
    scenario.regrade("a").await;
    assert_eq!(scenario.mark_note("a").await, "final 2");
    assert!(last_report(&scenario).await.to_string().contains("build/*.o is left out"));
    assert!(stored().await < 30_000);
}

#[tokio::test]
async fn a_student_who_started_from_an_earlier_template_has_changed_nothing() {
    let (right, file) = (
        kernel("transpose_naive", &[]),
        two_kernels().replace("ragged =", "edits = { flag = 'rules' }\nragged ="),
    );
    let scenario = Scenario::start(&file).await;
    scenario.commit_to_base(&[("a.cl", "// a"), ("b.cl", "// b"), ("rules", "")]);
    for hint in ["", " with a hint"] {
        let [a, b] = ["a", "b"].map(|name| format!("// {name}{hint}"));
        scenario.save_beside_course(&[
            ("template/a.cl", &a),
            ("template/b.cl", &b),
            ("template/rules", hint),
        ]);
        scenario.edit_course(&file).await;
    }
    scenario.hand_in(1, &[("a.cl", &right)], |_| {}).await;
    scenario.hand_in(2, &[("b.cl", &right)], |_| {}).await;
    let report = last_report(&scenario).await;
    assert_eq!((verdicts(&report).as_str(), &report["flags"]), ("a missing, b passed", &json!([])));
    assert_eq!(scenario.mark_note("a").await, "final 10");
}

#[tokio::test]
async fn a_header_that_two_pull_requests_share_erases_neither_task() {
    let program = |id| quick_task(id, 5).replace(&format!("cat {id}"), &format!("cat {id}.cpp"));
    let scenario = Scenario::start(&course("", &["a", "b"].map(program))).await;
    scenario.hand_in(1, &[("a.cpp", "right"), ("util.h", "1")], |_| {}).await;
    scenario.hand_in(2, &[("b.cpp", "right"), ("util.h", "2")], |_| {}).await;
    assert_eq!(scenario.mark_note("a").await, "final 10");
}

#[tokio::test]
async fn a_default_template_that_could_be_another_assignments_is_not_used() {
    let checked = "[[assignment.task]]\nid = 'a'\nrun = 'sh harness/check'\nexpect = '^right'\n";
    let file = course("edits = { replace = 'harness' }", &[checked.to_owned()]);
    let earlier = file.replace("staff = ['sample-teacher']", "").replacen(
        "id = 'a'",
        "id = 'b'\nbranch = 'b'",
        1,
    );
    let scenario = Scenario::start(&file).await;
    scenario.commit_to_base(&[("harness/check", "cat a")]);
    scenario.save_beside_course(&[("template/harness/check", "cat b")]);
    scenario.edit_course(&(file + &earlier)).await;
    scenario.hand_in(1, &[("a", "right")], |_| {}).await;
    assert_eq!(scenario.mark_note("a").await, "final 1");
}
