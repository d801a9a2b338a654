-- Times are milliseconds since 1970, UTC.

CREATE TABLE deliveries (
    id          TEXT PRIMARY KEY,
    -- Of the body, since the id travels in an unsigned header.
    digest      TEXT NOT NULL UNIQUE,
    received_at BIGINT NOT NULL
);

-- Content by its hash: files and tree listings under their git ids, assignments under SHA-256.
CREATE TABLE blobs (
    id      TEXT PRIMARY KEY,
    content BLOB NOT NULL
);

CREATE TABLE pull_requests (
    id            INTEGER PRIMARY KEY,
    repo          TEXT NOT NULL,
    number        BIGINT NOT NULL,
    title         TEXT NOT NULL,
    author_id     BIGINT,
    author_login  TEXT,
    -- The newest event seen: its time, its head, and the head that it replaced.
    event_at      BIGINT NOT NULL,
    sha           TEXT NOT NULL,
    replaced_sha  TEXT,
    -- The submission that the comment is about.
    submission_id BIGINT REFERENCES submissions (id),
    comment_id    BIGINT,
    UNIQUE (repo, number)
);

CREATE TABLE submissions (
    id              INTEGER PRIMARY KEY,
    pull_request_id BIGINT NOT NULL REFERENCES pull_requests (id),
    sha             TEXT NOT NULL,
    base_branch     TEXT NOT NULL,
    base_sha        TEXT NOT NULL,
    assignment_id   TEXT NOT NULL,
    assignment_blob TEXT NOT NULL REFERENCES blobs (id),
    received_at     BIGINT NOT NULL,
    -- The forge's own time for the event.
    event_at        BIGINT NOT NULL,
    -- wanted, stored, too_large or failed
    snapshot        TEXT NOT NULL,
    snapshot_tries  BIGINT NOT NULL DEFAULT 0,
    snapshot_due_at BIGINT NOT NULL DEFAULT 0,
    source_tree     TEXT REFERENCES blobs (id),
    base_tree       TEXT REFERENCES blobs (id),
    counted_run_id  BIGINT REFERENCES runs (id),
    UNIQUE (pull_request_id, sha, assignment_id)
);
CREATE INDEX submissions_wanted ON submissions (snapshot_due_at) WHERE snapshot = 'wanted';

CREATE TABLE runs (
    id            INTEGER PRIMARY KEY,
    submission_id BIGINT NOT NULL REFERENCES submissions (id),
    -- queued, running, done, superseded, cancelled or fault
    state         TEXT NOT NULL,
    seed          TEXT NOT NULL,
    -- The verdicts that needed no job, as JSON. NULL until the run is planned.
    settled       TEXT,
    report        TEXT,
    fault         TEXT,
    created_at    BIGINT NOT NULL,
    finished_at   BIGINT
);
CREATE INDEX runs_of_submission ON runs (submission_id);
CREATE INDEX runs_by_state ON runs (state, id);

CREATE TABLE jobs (
    id        INTEGER PRIMARY KEY,
    run_id    BIGINT NOT NULL REFERENCES runs (id),
    spec      TEXT NOT NULL,
    -- An API, or 'none'.
    needs     TEXT NOT NULL,
    -- queued, leased, done, failed or cancelled
    state     TEXT NOT NULL,
    -- When it can be claimed: the end of a back-off, or of a lease.
    due_at    BIGINT NOT NULL DEFAULT 0,
    attempt   BIGINT NOT NULL DEFAULT 0,
    faults    BIGINT NOT NULL DEFAULT 0,
    worker    TEXT,
    result    TEXT,
    fault     TEXT,
    -- 1 from when it ends until the server has put it into its run.
    is_news   BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX jobs_of_run ON jobs (run_id);
CREATE INDEX jobs_open ON jobs (needs, id) WHERE state IN ('queued', 'leased');
CREATE INDEX jobs_news ON jobs (run_id) WHERE is_news = 1;

-- What the forge has yet to be told. A newer message on a subject replaces the older one.
CREATE TABLE outbox (
    id      INTEGER PRIMARY KEY,
    -- comment or status
    kind    TEXT NOT NULL,
    subject TEXT NOT NULL,
    run_id  BIGINT NOT NULL REFERENCES runs (id),
    version BIGINT NOT NULL DEFAULT 0,
    tries   BIGINT NOT NULL DEFAULT 0,
    due_at  BIGINT NOT NULL DEFAULT 0,
    UNIQUE (kind, subject)
);

-- The last hour's requests to the forge, so that its limits hold across a restart.
CREATE TABLE forge_requests (
    at          BIGINT NOT NULL,
    creates     BIGINT NOT NULL,
    quiet_until BIGINT NOT NULL
);
