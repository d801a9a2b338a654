use super::*;
use crate::course::Points;
use crate::marks::Decided;

async fn enrol(store: &Store, rows: &str) -> [usize; 4] {
    let roster = crate::roster::parse(format!("login,id\n{rows}").as_bytes(), None).unwrap();
    let preview = store.enrol(&roster, "test", true).await.unwrap();
    let done = store.enrol(&roster, "test", false).await.unwrap();
    assert_eq!(RosterImport { applied: true, ..preview }, done);
    [done.added, done.updated, done.unchanged, done.removed]
}

async fn appear(store: &Store, id: i64, login: &str, second: i64) {
    let author = Some(Account { id, login: login.into() });
    accept(store, PullRequestState { number: id, author, ..push(&format!("{second}"), second) })
        .await;
}

/// Each as `account login identifier`, with `-` in front if they are not on the roster.
async fn class(store: &Store) -> String {
    let mut lines = Vec::new();
    for (id, _) in store.student_versions().await.unwrap() {
        let student = store.student(id).await.unwrap().unwrap();
        let parts =
            [student.account_id.map(|id| id.to_string()), student.login, student.identifier];
        let parts = parts.map(|part| part.unwrap_or("?".into())).join(" ");
        lines.push(format!("{}{parts}", if student.on_roster { "" } else { "-" }));
    }
    lines.sort();
    lines.join(", ")
}

#[tokio::test]
async fn a_roster_row_stays_with_its_account_through_a_rename() {
    let (store, _folder) = open().await;
    assert_eq!(enrol(&store, "Old,s1").await, [1, 0, 0, 0]);
    appear(&store, 1, "old", 1).await;
    appear(&store, 1, "new", 3).await;
    appear(&store, 1, "old", 2).await;
    appear(&store, 2, "old", 4).await;
    assert_eq!(enrol(&store, "old,s1").await, [0, 0, 1, 0]);
    assert_eq!(class(&store).await, "-2 old ?, 1 new s1");

    assert_eq!(enrol(&store, "old,s2\nnew,s1").await, [1, 1, 0, 0]);
    assert_eq!(class(&store).await, "1 new s1, 2 old s2");
    assert_eq!(enrol(&store, ",s2").await, [0, 1, 0, 1]);
    assert_eq!(class(&store).await, "-1 new s1, 2 old s2");
}

#[tokio::test]
async fn what_was_decided_before_a_student_had_an_account_follows_them() {
    let (store, _folder) = open().await;
    enrol(&store, ",s1").await;
    let decided = Decided {
        value: Points::ONE,
        by: "test".into(),
        at: Timestamp::UNIX_EPOCH,
        reason: "oral".into(),
        out_of: None,
    };
    let act = Act::new("test", Action::Override, Default::default());
    let change = |decisions: &mut crate::marks::Decisions| {
        decisions.overridden = Some(decided.clone());
        Some(serde_json::json!({}))
    };
    store.decide(StudentId(1), "a", act, change).await.unwrap();
    appear(&store, 7, "late", 1).await;
    assert_eq!(enrol(&store, "late,s1").await, [0, 1, 0, 0]);
    assert_eq!(class(&store).await, "7 late s1");

    let ledger = store.ledger(StudentId(1)).await.unwrap().unwrap();
    assert_eq!(ledger.pages["a"].decisions.overridden, Some(decided));
    let filter =
        AuditFilter { student: Some(ledger.student.id), limit: 9, ..AuditFilter::default() };
    assert_eq!(store.audit(&filter).await.unwrap().len(), 1);
    for tampering in ["DELETE FROM audit", "UPDATE audit SET actor = ''"] {
        let error = sqlx::query(tampering).execute(&store.pool).await.unwrap_err();
        assert!(error.to_string().contains("append-only"), "{error}");
    }
}

#[tokio::test]
async fn a_freed_staff_login_gives_its_next_owner_nothing() {
    let (store, _folder) = open().await;
    let holds = async |id| {
        store.holds_staff_login(&Account { id, login: "Sample-Teacher".into() }).await.unwrap()
    };
    assert!(holds(1).await && !holds(2).await);
    store.note_course("without", &[], "test").await.unwrap();
    assert!(holds(2).await && !holds(1).await);
}
