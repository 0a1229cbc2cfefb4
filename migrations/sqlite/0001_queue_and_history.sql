-- A job is here while it runs.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    submitted_at_s BIGINT NOT NULL
);

-- The queue. A unit is one class, and leaves with its verdict.
CREATE TABLE units (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    suite BIGINT NOT NULL,
    -- The class's index in its suite.
    class BIGINT NOT NULL,
    -- Lowest first. Below zero is urgent.
    turn BIGINT NOT NULL,
    -- How many leases it has had. Only the latest may complete it.
    attempt BIGINT NOT NULL DEFAULT 0,
    leased BIGINT NOT NULL DEFAULT 0,
    -- What earlier attempts have shown, as JSON. Empty before the first.
    inquiry TEXT NOT NULL DEFAULT ''
);
CREATE INDEX units_by_turn ON units (job_id, leased, turn);
CREATE INDEX units_by_suite ON units (job_id, leased, suite, turn);

-- What is known of each class from earlier runs.
CREATE TABLE class_history (
    project TEXT NOT NULL,
    module TEXT NOT NULL,
    execution TEXT NOT NULL,
    class TEXT NOT NULL,
    duration_us BIGINT,
    failed BIGINT NOT NULL DEFAULT 0,
    -- Whether its JVM was retired after it.
    retires BIGINT NOT NULL DEFAULT 0,
    -- Why the class gets a JVM of its own, if it does.
    fresh_reason TEXT,
    PRIMARY KEY (project, module, execution, class)
);

-- Classes that must not run at the same time.
CREATE TABLE collisions (
    project TEXT NOT NULL,
    class TEXT NOT NULL,
    neighbour TEXT NOT NULL,
    PRIMARY KEY (project, class, neighbour)
);
