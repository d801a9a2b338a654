-- Repositories by id, work by who pushed it, and what marks need after the course is edited.

-- `pull_requests.repo` follows the name.
CREATE TABLE repositories (
    id         INTEGER PRIMARY KEY,
    forge_id   BIGINT UNIQUE,
    name       TEXT NOT NULL UNIQUE,
    -- NULL until the forge has said.
    is_private BIGINT,
    changed_at BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX repositories_by_name ON repositories (LOWER(name));

-- Every name that a repository has had, in lower case. The course file may use any of them.
CREATE TABLE repository_names (
    repository_id BIGINT NOT NULL REFERENCES repositories (id),
    name          TEXT NOT NULL,
    seen_at       BIGINT NOT NULL,
    PRIMARY KEY (repository_id, name)
);
CREATE INDEX repository_names_by_name ON repository_names (name);
INSERT INTO repositories (name) SELECT DISTINCT repo FROM pull_requests;
INSERT INTO repository_names SELECT id, LOWER(name), 0 FROM repositories;

-- Each assignment as a server last had it, by which a new id is told from a new assignment.
CREATE TABLE assignments (
    assignment_id   TEXT PRIMARY KEY,
    assignment_blob TEXT NOT NULL REFERENCES blobs (id),
    in_course       BIGINT NOT NULL
);
INSERT INTO assignments SELECT assignment_id, assignment_blob, 0 FROM submissions
WHERE id IN (SELECT MAX(id) FROM submissions GROUP BY assignment_id);

-- Whose work it is. That is the author's, unless staff or a bot opened the pull request.
ALTER TABLE pull_requests ADD COLUMN account_id BIGINT;
UPDATE pull_requests SET account_id = author_id WHERE author_login NOT LIKE '%[bot]';
-- The last head that staff or a bot pushed, which a draft may hand in later.
ALTER TABLE pull_requests ADD COLUMN staff_sha TEXT;
DROP INDEX pull_requests_by_author;
CREATE INDEX pull_requests_by_account ON pull_requests (account_id);
ALTER TABLE submissions ADD COLUMN account_id BIGINT;
-- 1 if staff or a bot pushed it for someone else. NULL if nobody is known to have pushed it.
ALTER TABLE submissions ADD COLUMN by_staff BIGINT;
-- Other pushes, from this time until it came, may have been missed.
ALTER TABLE submissions ADD COLUMN unheard_since BIGINT;
-- Whose the base branch is: course, shared (the student can push to it) or own.
ALTER TABLE submissions ADD COLUMN base_owner TEXT NOT NULL DEFAULT 'course';
-- The paths that differ from the starting files, with their blobs' ids, as JSON.
ALTER TABLE submissions ADD COLUMN changes TEXT;
-- The assignment whose files the snapshot is known to hold. NULL if it holds every file.
ALTER TABLE submissions ADD COLUMN snapshot_for TEXT;
UPDATE submissions SET account_id = (SELECT account_id FROM pull_requests WHERE id = pull_request_id);
UPDATE submissions SET snapshot = 'wanted' WHERE snapshot = 'too_large';
CREATE INDEX submissions_of_account ON submissions (account_id, assignment_id);
CREATE INDEX submissions_unlisted ON submissions (id) WHERE changes IS NULL AND source_tree IS NOT NULL;

-- Signed with the id in a link's key, since a restored database uses ids again.
ALTER TABLE runs ADD COLUMN link_salt TEXT NOT NULL DEFAULT '';

-- The result counts although its tasks may have been edited, until they are edited again.
ALTER TABLE digests ADD COLUMN stands BIGINT NOT NULL DEFAULT 0;
UPDATE digests SET stands = 1;

-- What Canvas knows them by, as JSON, if the roster came from there.
ALTER TABLE students ADD COLUMN canvas TEXT;

UPDATE students SET version = version + 1;
