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
