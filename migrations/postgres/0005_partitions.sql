-- What an agent found in a suite's class files, as JSON. It stays as long as its job.
CREATE TABLE surveys (
    job_id BIGINT NOT NULL,
    suite BIGINT NOT NULL,
    survey TEXT NOT NULL,
    PRIMARY KEY (job_id, suite)
);

-- The latest order of a suite's waiting units, lane after lane, as JSON. It goes when its job ends.
CREATE TABLE layouts (
    job_id BIGINT NOT NULL,
    suite BIGINT NOT NULL,
    layout TEXT NOT NULL,
    PRIMARY KEY (job_id, suite)
);

-- An agent's protocol is checked as it registers, and those of version 1 would ignore constraints.
UPDATE agents SET has_left = 1;
