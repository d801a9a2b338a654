-- Students, marks, and what staff do about them.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
INSERT INTO settings SELECT 'first_start', received_at FROM deliveries ORDER BY received_at LIMIT 1;

-- A row with an account is that account's for ever. One without comes from the roster.
CREATE TABLE students (
    id              INTEGER PRIMARY KEY,
    account_id      BIGINT UNIQUE,
    login           TEXT,
    -- When the forge showed that login.
    login_at        BIGINT NOT NULL DEFAULT 0,
    -- The roster's, in lower case. It may be from before a rename.
    roster_login    TEXT,
    name            TEXT,
    identifier      TEXT,
    email           TEXT,
    section         TEXT,
    on_roster       BIGINT NOT NULL DEFAULT 0,
    on_leaderboard  BIGINT NOT NULL DEFAULT 1,
    merged_into     BIGINT REFERENCES students (id),
    -- Counts the changes to anything that their marks depend on, and how many have been acted on.
    version         BIGINT NOT NULL DEFAULT 1,
    settled_version BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX students_by_login ON students (LOWER(login));
CREATE INDEX students_by_roster_login ON students (roster_login);
CREATE INDEX students_unsettled ON students (id) WHERE settled_version < version;
INSERT INTO students (account_id, login, login_at)
    SELECT author_id, author_login, MAX(event_at) FROM pull_requests
    WHERE author_id IS NOT NULL AND author_login <> 'ghost' GROUP BY author_id;

CREATE TABLE decisions (
    student_id    BIGINT NOT NULL REFERENCES students (id),
    assignment_id TEXT NOT NULL,
    decisions     TEXT NOT NULL,
    PRIMARY KEY (student_id, assignment_id)
);

CREATE TABLE audit (
    id            INTEGER PRIMARY KEY,
    at            BIGINT NOT NULL,
    actor         TEXT NOT NULL,
    action        TEXT NOT NULL,
    student_id    BIGINT REFERENCES students (id),
    assignment_id TEXT,
    reason        TEXT,
    detail        TEXT NOT NULL
);
CREATE INDEX audit_of_student ON audit (student_id, id);
CREATE TRIGGER audit_is_never_changed BEFORE UPDATE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_is_never_cut BEFORE DELETE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TABLE tokens (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL,
    -- read, grade or admin
    scope      TEXT NOT NULL,
    hash       TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- Requests that carried an idempotency key. One with no status has not been answered.
CREATE TABLE keyed_requests (
    id          TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    at          BIGINT NOT NULL,
    status      BIGINT,
    body        TEXT
);

CREATE TABLE regrades (
    id              INTEGER PRIMARY KEY,
    assignment_id   TEXT NOT NULL,
    assignment_blob TEXT NOT NULL REFERENCES blobs (id),
    -- open, applied or discarded
    state           TEXT NOT NULL,
    created_by      TEXT NOT NULL,
    created_at      BIGINT NOT NULL
);

-- What marks need of a finished run's report. A missing one is made again.
CREATE TABLE digests (
    run_id      BIGINT PRIMARY KEY REFERENCES runs (id),
    is_unjudged BIGINT NOT NULL,
    digest      TEXT NOT NULL
);

-- Comments other than results. A pull request gets one on each topic.
CREATE TABLE notes (
    id              INTEGER PRIMARY KEY,
    pull_request_id BIGINT NOT NULL REFERENCES pull_requests (id),
    topic           TEXT NOT NULL,
    body            TEXT NOT NULL,
    UNIQUE (pull_request_id, topic)
);

-- When each repository's pull requests were last all known.
CREATE TABLE repo_checks (
    repo       TEXT PRIMARY KEY,
    checked_at BIGINT NOT NULL
);

ALTER TABLE pull_requests ADD COLUMN base_branch TEXT;
-- Open, and no draft.
ALTER TABLE pull_requests ADD COLUMN wants_grade BIGINT NOT NULL DEFAULT 1;
-- The run that the latest comment is about, and what it says of the mark.
ALTER TABLE pull_requests ADD COLUMN comment_run_id BIGINT REFERENCES runs (id);
ALTER TABLE pull_requests ADD COLUMN standing TEXT NOT NULL DEFAULT '';
UPDATE pull_requests SET
    base_branch = (SELECT base_branch FROM submissions WHERE id = submission_id),
    comment_run_id = (SELECT counted_run_id FROM submissions WHERE id = submission_id AND comment_id IS NOT NULL);
CREATE INDEX pull_requests_by_author ON pull_requests (author_id);

-- What lateness goes by. With `submitted_until` it is the earliest that is possible.
ALTER TABLE submissions ADD COLUMN submitted_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN submitted_until BIGINT;
-- When it last became the pull request's head.
ALTER TABLE submissions ADD COLUMN head_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN is_dismissed BIGINT NOT NULL DEFAULT 0;
UPDATE submissions SET submitted_at = received_at, head_at = received_at;
UPDATE submissions SET head_at = 1 + (SELECT MAX(other.received_at) FROM submissions other WHERE other.pull_request_id = submissions.pull_request_id)
    WHERE id IN (SELECT submission_id FROM pull_requests);
CREATE INDEX submissions_of_assignment ON submissions (assignment_id, submitted_at);
CREATE INDEX submissions_of_pull_request ON submissions (pull_request_id, assignment_id);
CREATE INDEX submissions_by_sha ON submissions (sha);

-- push, import, catch_up, staff, retry, practice or regrade
ALTER TABLE runs ADD COLUMN cause TEXT NOT NULL DEFAULT 'push';
ALTER TABLE runs ADD COLUMN is_background BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN assignment_blob TEXT REFERENCES blobs (id);
ALTER TABLE runs ADD COLUMN regrade_id BIGINT REFERENCES regrades (id);
UPDATE runs SET assignment_blob = (SELECT assignment_blob FROM submissions WHERE id = submission_id);
DROP INDEX runs_of_submission;
CREATE INDEX runs_of_submission ON runs (submission_id, id, cause, state);
CREATE INDEX runs_active ON runs (state, is_background, id);
CREATE INDEX runs_of_regrade ON runs (regrade_id, state) WHERE regrade_id IS NOT NULL;
CREATE INDEX runs_unplanned ON runs (is_background, id) WHERE state = 'queued' AND settled IS NULL;

-- Whose turn it takes, and its place in the queue: the lowest ticket goes first.
ALTER TABLE jobs ADD COLUMN owner BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN ticket BIGINT NOT NULL DEFAULT 0;
DROP INDEX jobs_open;
CREATE INDEX jobs_open ON jobs (needs, ticket, id) WHERE state IN ('queued', 'leased');
CREATE INDEX jobs_leased ON jobs (worker) WHERE state = 'leased';
CREATE INDEX jobs_of_owner ON jobs (owner, needs, ticket) WHERE state IN ('queued', 'leased');

-- What the forge has yet to be told. A newer message on a subject replaces the older one.
CREATE TABLE new_outbox (
    id              INTEGER PRIMARY KEY,
    -- comment, status or note
    kind            TEXT NOT NULL,
    subject         TEXT NOT NULL,
    pull_request_id BIGINT NOT NULL REFERENCES pull_requests (id),
    -- A run's id, or a note's.
    item_id         BIGINT NOT NULL,
    -- The lowest goes first.
    urgency         BIGINT NOT NULL,
    version         BIGINT NOT NULL DEFAULT 0,
    tries           BIGINT NOT NULL DEFAULT 0,
    due_at          BIGINT NOT NULL DEFAULT 0,
    UNIQUE (kind, subject)
);
INSERT INTO new_outbox
    SELECT o.id, o.kind, o.subject, s.pull_request_id, o.run_id, o.kind = 'status', o.version, o.tries, o.due_at
    FROM outbox o JOIN runs r ON r.id = o.run_id JOIN submissions s ON s.id = r.submission_id;
DROP TABLE outbox;
ALTER TABLE new_outbox RENAME TO outbox;
CREATE INDEX outbox_in_order ON outbox (urgency, id);

CREATE TABLE sessions (
    hash       TEXT PRIMARY KEY,
    credential TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE live_logs (
    id     INTEGER PRIMARY KEY,
    run_id BIGINT NOT NULL REFERENCES runs (id),
    text   TEXT NOT NULL
);
CREATE INDEX live_logs_of_run ON live_logs (run_id, id);
