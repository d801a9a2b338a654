-- Several servers and workers.

-- What the workers have announced, by the name of the worker that drives each.
CREATE TABLE devices (
    worker      TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    -- Why it is taken out, while it is.
    trouble     TEXT,
    -- A moving average of its jobs' times.
    job_ms      BIGINT,
    seen_at     BIGINT NOT NULL
);

-- The one server that publishes, plans and fetches. The others only answer requests.
CREATE TABLE leadership (
    id         INTEGER PRIMARY KEY,
    server     TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- How often it has left a device broken.
ALTER TABLE jobs ADD COLUMN breakages BIGINT NOT NULL DEFAULT 0;
-- It did that too often, and only staff can have it graded again.
ALTER TABLE submissions ADD COLUMN is_stopped BIGINT NOT NULL DEFAULT 0;
