-- These held a job only while it ran.
DROP TABLE units;
DROP TABLE jobs;

CREATE VIEW clock AS SELECT CAST(unixepoch('subsec') * 1000 AS BIGINT) AS now_ms;

-- Times are milliseconds since 1970, by the database's clock.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    label TEXT NOT NULL,
    priority BIGINT NOT NULL,
    -- A token's id. A local run has none.
    submitter BIGINT,
    idempotency_key TEXT,
    request_digest TEXT NOT NULL,
    rerun_of BIGINT,
    state TEXT NOT NULL DEFAULT 'queued',
    error TEXT,
    submitted_at_ms BIGINT NOT NULL,
    started_at_ms BIGINT,
    ended_at_ms BIGINT,
    planned BIGINT NOT NULL,
    classes_passed BIGINT NOT NULL DEFAULT 0,
    classes_failed BIGINT NOT NULL DEFAULT 0,
    classes_skipped BIGINT NOT NULL DEFAULT 0,
    tests_passed BIGINT NOT NULL DEFAULT 0,
    tests_failed BIGINT NOT NULL DEFAULT 0,
    tests_skipped BIGINT NOT NULL DEFAULT 0,
    UNIQUE (submitter, idempotency_key)
);
CREATE INDEX jobs_by_project ON jobs (project, id);
CREATE INDEX jobs_by_label ON jobs (label, id);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_end ON jobs (ended_at_ms);

-- JSON. A farm's submissions hold the values of properties and environment variables.
CREATE TABLE job_specs (
    job_id BIGINT PRIMARY KEY,
    submission TEXT NOT NULL,
    plan TEXT NOT NULL
);

CREATE TABLE job_listings (
    job_id BIGINT NOT NULL,
    listing TEXT NOT NULL,
    PRIMARY KEY (job_id, listing)
);

CREATE TABLE job_outputs (
    job_id BIGINT NOT NULL,
    digest TEXT NOT NULL,
    path TEXT NOT NULL,
    size BIGINT NOT NULL
);
CREATE INDEX job_outputs_by_job ON job_outputs (job_id);

-- A unit is one class of a job. They are numbered in the planned order, and never change.
CREATE TABLE units (
    job_id BIGINT NOT NULL,
    unit BIGINT NOT NULL,
    module TEXT NOT NULL,
    execution TEXT NOT NULL,
    class TEXT NOT NULL,
    PRIMARY KEY (job_id, unit)
);
CREATE INDEX units_by_class ON units (class, job_id);

CREATE TABLE attempts (
    job_id BIGINT NOT NULL,
    unit BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    agent_id BIGINT,
    mode TEXT,
    ending TEXT NOT NULL,
    -- Only a unit's last attempt has one.
    verdict TEXT,
    -- By the agent's clock.
    started_at_ms BIGINT,
    duration_us BIGINT,
    cpu_us BIGINT,
    peak_rss_bytes BIGINT,
    collections BIGINT,
    code_bytes BIGINT,
    retirement TEXT,
    PRIMARY KEY (job_id, unit, attempt)
);

-- The tests of the run that a unit's verdict rests on.
CREATE TABLE test_results (
    job_id BIGINT NOT NULL,
    unit BIGINT NOT NULL,
    place BIGINT NOT NULL,
    class TEXT NOT NULL,
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    duration_us BIGINT NOT NULL,
    message TEXT,
    PRIMARY KEY (job_id, unit, place)
);

-- A job's events, as lines of JSON. They are numbered from 1 without a gap.
CREATE TABLE event_pages (
    job_id BIGINT NOT NULL,
    last_sequence BIGINT NOT NULL,
    lines TEXT NOT NULL,
    PRIMARY KEY (job_id, last_sequence)
);

CREATE TABLE agents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    -- Of its token's id and its key.
    badge_digest TEXT NOT NULL,
    slots BIGINT NOT NULL,
    -- Its JDKs and labels, as JSON.
    abilities TEXT NOT NULL,
    is_drained BIGINT NOT NULL DEFAULT 0,
    has_left BIGINT NOT NULL DEFAULT 0,
    -- During a shift, that row has the later time.
    seen_at_ms BIGINT NOT NULL
);

-- The last three tables hold only what is under way. Whoever changes a job's rows, there or above,
-- first locks its row here.
CREATE TABLE queue (
    job_id BIGINT PRIMARY KEY,
    is_local BIGINT NOT NULL,
    -- JSON: what it wants of the fleet, and how far it has come.
    demand TEXT NOT NULL,
    progress TEXT NOT NULL
);

CREATE TABLE shifts (
    -- A local run's is its job's id, negated.
    agent_id BIGINT PRIMARY KEY,
    job_id BIGINT NOT NULL,
    seen_at_ms BIGINT NOT NULL,
    terms TEXT NOT NULL,
    -- JSON: for each open lease, its unit, its attempt and whether its class has begun.
    leases TEXT NOT NULL
);

-- What earlier attempts have shown of a unit that needs another, as JSON.
CREATE TABLE inquiries (
    job_id BIGINT NOT NULL,
    unit BIGINT NOT NULL,
    inquiry TEXT NOT NULL,
    PRIMARY KEY (job_id, unit)
);
