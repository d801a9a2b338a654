use super::*;

const HOUR: i64 = 3600;

/// A store that was first started ten hours ago, and has run since.
async fn open_for_long() -> (Store, TempDir, i64) {
    let ((mut store, folder), now) = (open().await, Timestamp::now().as_second());
    store.first_start = (now - 10 * HOUR) * 1000;
    store.opened_at = store.first_start;
    (store, folder, now)
}

fn by_student(sha: &str, second: i64) -> PullRequestState {
    PullRequestState {
        author: Some(Account { id: 1, login: "sample".into() }),
        ..push(sha, second)
    }
}

async fn list(store: &Store, seen: PullRequestState, opened_at: i64, last_check: Option<i64>) {
    let time = |second| Timestamp::from_second(second).unwrap();
    let source = Source::Listing { last_check: last_check.map(time) };
    let seen = PullRequestState { opened_at: Some(time(opened_at)), is_push: false, ..seen };
    let assignment = &sample::course().assignments[0];
    store.accept(source, &seen, &placement(&seen, assignment)).await.unwrap();
}

/// In the order of their heads, each with how many hours ago it counts from, and a `?` if that is a guess.
async fn ages(store: &Store, now: i64) -> String {
    let ledger = store.ledger(StudentId(1)).await.unwrap().unwrap();
    let age = |it: &crate::marks::Submission| {
        let doubt = if it.submitted_until.is_some() { "?" } else { "" };
        format!("{}{}{doubt}", it.sha, (now - it.submitted_at.as_second()) / HOUR)
    };
    ledger.pages["kernels"].submissions.iter().map(age).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn a_resent_push_has_its_own_time_but_one_from_before_the_first_start_does_not() {
    let (store, _folder, now) = open_for_long().await;
    accept(&store, by_student("a", now - 11 * HOUR)).await;
    accept(&store, by_student("b", now - 5 * HOUR)).await;
    accept(&store, PullRequestState { dates_pushes: false, ..by_student("c", now - 4 * HOUR) })
        .await;
    assert_eq!(ages(&store, now).await, "a0 b5 c0");
}

#[tokio::test]
async fn a_listed_push_counts_from_the_last_check_until_its_delivery_comes() {
    let (store, _folder, now) = open_for_long().await;
    // All that was heard is that it was closed.
    accept(&store, PullRequestState { wants_grade: false, ..by_student("a", now - HOUR) }).await;
    list(&store, by_student("a", now - HOUR), now - 9 * HOUR, Some(now - 6 * HOUR)).await;
    assert_eq!(ages(&store, now).await, "a6?");
    accept(&store, by_student("a", now - 3 * HOUR)).await;
    assert_eq!(ages(&store, now).await, "a3");

    list(
        &store,
        PullRequestState { repo: "course/renamed".into(), ..by_student("a", now - HOUR) },
        now - 9 * HOUR,
        None,
    )
    .await;
    assert_eq!(ages(&store, now).await, "a3 a3");
}

#[tokio::test]
async fn a_push_that_is_heard_of_after_its_withdrawal_is_still_the_last() {
    let (store, _folder, now) = open_for_long().await;
    accept(&store, by_student("a", now - 8 * HOUR)).await;
    accept(&store, PullRequestState { wants_grade: false, ..by_student("c", now - HOUR) }).await;
    accept(&store, by_student("c", now - 2 * HOUR)).await;
    accept(&store, by_student("b", now - 4 * HOUR)).await;
    assert_eq!(ages(&store, now).await, "a8 b4 c2");
}

#[tokio::test]
async fn only_staff_bring_back_what_they_set_aside() {
    let (store, _folder, now) = open_for_long().await;
    let run = store.run(planned(&store, by_student("a", now)).await).await.unwrap().unwrap();
    assert!(store.cancel(&run, "test").await.unwrap());
    assert_eq!(accept(&store, by_student("a", now + 1)).await, Receipt::Run(run.id));
    assert_eq!(store.rerun_for_author(&run, 3).await.unwrap(), Rerun::Dismissed);
    assert_eq!(store.rerun(&run, "test", None).await.unwrap(), Rerun::Queued(RunId(2)));
}
