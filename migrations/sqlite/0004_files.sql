-- The name of this farm's part of the object store. It has one row.
CREATE TABLE file_store (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    name TEXT NOT NULL
);

-- Where each file's bytes are. Files that were uploaded together share an object.
CREATE TABLE files (
    digest TEXT PRIMARY KEY,
    object TEXT NOT NULL,
    start BIGINT NOT NULL,
    size BIGINT NOT NULL,
    used_at BIGINT NOT NULL
);
CREATE INDEX files_by_object ON files (object);

-- Who has shown that they have a file's bytes: a token, or an agent on the job.
CREATE TABLE file_grants (
    digest TEXT NOT NULL REFERENCES files (digest) ON DELETE CASCADE,
    holder TEXT NOT NULL,
    job_id BIGINT REFERENCES jobs (id) ON DELETE CASCADE,
    PRIMARY KEY (digest, holder)
);
CREATE INDEX file_grants_by_job ON file_grants (job_id);

CREATE TABLE listings (
    digest TEXT PRIMARY KEY,
    size BIGINT NOT NULL,
    entries BIGINT NOT NULL,
    file_bytes BIGINT NOT NULL,
    used_at BIGINT NOT NULL,
    body TEXT NOT NULL
);

-- A file that the store has lost stays here, though it has left `files`.
CREATE TABLE listing_files (
    listing TEXT NOT NULL REFERENCES listings (digest) ON DELETE CASCADE,
    digest TEXT NOT NULL,
    PRIMARY KEY (listing, digest)
);
CREATE INDEX listing_files_by_digest ON listing_files (digest, listing);

-- The token has uploaded the listing and all of its files.
CREATE TABLE listing_grants (
    listing TEXT NOT NULL REFERENCES listings (digest) ON DELETE CASCADE,
    token_id BIGINT NOT NULL,
    PRIMARY KEY (listing, token_id)
);

CREATE INDEX jobs_of_listing ON job_listings (listing, job_id);
CREATE INDEX jobs_of_output ON job_outputs (digest);
