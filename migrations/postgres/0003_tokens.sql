-- Bearer tokens. A row is never deleted and a revocation is never undone, so that two counts show
-- whether anything has changed.
CREATE TABLE tokens (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- The SHA-256 of the secret.
    hash TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The environment variable that gave the secret. Empty if the coordinator made it.
    variable TEXT NOT NULL,
    created_at_ms BIGINT NOT NULL,
    revoked_at_ms BIGINT
);
