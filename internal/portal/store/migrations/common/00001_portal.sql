-- Times are milliseconds since 1970, and 0 for none. A BYTEA column is sealed, except for trees and deliveries.

-- +goose Up
CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL);

CREATE TABLE people (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    group_names TEXT NOT NULL,
    admin BOOLEAN NOT NULL
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    person_id TEXT NOT NULL REFERENCES people,
    parent_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL
);

CREATE TABLE trees (id TEXT PRIMARY KEY, content BYTEA NOT NULL, wanted_at BIGINT NOT NULL);
CREATE TABLE releases (id TEXT PRIMARY KEY, content TEXT NOT NULL);

CREATE TABLE instances (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    team TEXT NOT NULL,
    template TEXT NOT NULL,
    target TEXT NOT NULL,
    version TEXT NOT NULL,
    status TEXT NOT NULL,
    backend TEXT NOT NULL,
    organization TEXT NOT NULL,
    project TEXT NOT NULL,
    stack TEXT NOT NULL,
    secrets_provider TEXT NOT NULL,
    adopted BOOLEAN NOT NULL,
    key_id TEXT NOT NULL,
    sealed_key BYTEA,
    passphrase BYTEA,
    holds_credentials BOOLEAN NOT NULL,
    requested INTEGER NOT NULL,
    attempted INTEGER NOT NULL,
    deployed INTEGER NOT NULL,
    failed_run BIGINT NOT NULL,
    dead_locks TEXT NOT NULL,
    drift_run BIGINT NOT NULL,
    drift_checked_at BIGINT NOT NULL,
    lifetime BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    warned BOOLEAN NOT NULL,
    expiry_tried_at BIGINT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    destroyed_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX instances_live_name ON instances (name) WHERE destroyed_at = 0;
CREATE UNIQUE INDEX instances_live_stack ON instances (project, stack) WHERE destroyed_at = 0;
CREATE INDEX instances_name ON instances (name, created_at);
CREATE INDEX instances_team ON instances (team, name) WHERE destroyed_at = 0;
CREATE INDEX instances_template ON instances (template, name) WHERE destroyed_at = 0;
CREATE INDEX instances_status ON instances (status, name);
CREATE INDEX instances_drift ON instances (target, drift_checked_at) WHERE destroyed_at = 0;
CREATE INDEX instances_expiry ON instances (target, expires_at) WHERE destroyed_at = 0;

CREATE TABLE instance_trees (
    instance_id TEXT NOT NULL REFERENCES instances,
    tree_id TEXT NOT NULL REFERENCES trees,
    PRIMARY KEY (tree_id, instance_id)
);
CREATE INDEX instance_trees_instance ON instance_trees (instance_id);

CREATE TABLE holdings (
    id TEXT PRIMARY KEY REFERENCES instances,
    outputs TEXT NOT NULL,
    secret_names TEXT NOT NULL,
    secrets BYTEA,
    resources TEXT NOT NULL
);

CREATE TABLE revisions (
    id TEXT PRIMARY KEY,
    instance_id TEXT NOT NULL REFERENCES instances,
    number INTEGER NOT NULL,
    release_id TEXT NOT NULL REFERENCES releases,
    version TEXT NOT NULL,
    parameters TEXT NOT NULL,
    secrets BYTEA,
    rules TEXT NOT NULL,
    environments TEXT NOT NULL,
    programs TEXT NOT NULL,
    trees TEXT NOT NULL,
    dependencies BYTEA,
    author_ids TEXT NOT NULL,
    draft BOOLEAN NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    deployed_at BIGINT NOT NULL,
    UNIQUE (instance_id, number)
);

CREATE TABLE runs (
    id BIGINT PRIMARY KEY,
    instance_id TEXT NOT NULL REFERENCES instances,
    kind TEXT NOT NULL,
    revision INTEGER NOT NULL,
    baseline INTEGER NOT NULL,
    status TEXT NOT NULL,
    phase TEXT NOT NULL,
    background BOOLEAN NOT NULL,
    confirmed BOOLEAN NOT NULL,
    previewed BOOLEAN NOT NULL,
    gated BOOLEAN NOT NULL,
    rollout_id BIGINT NOT NULL,
    request_key TEXT NOT NULL,
    asked_by TEXT NOT NULL,
    asker_ids TEXT NOT NULL,
    summary TEXT NOT NULL,
    decided_by TEXT NOT NULL,
    message TEXT NOT NULL,
    ending TEXT NOT NULL,
    changes TEXT NOT NULL,
    fence BIGINT NOT NULL,
    lease_until BIGINT NOT NULL,
    attempt TEXT NOT NULL,
    handle TEXT NOT NULL,
    token_hash TEXT NOT NULL,
    result_key BYTEA,
    begun BOOLEAN NOT NULL,
    first_event BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX runs_one_at_a_time ON runs (instance_id) WHERE status = 'running';
CREATE UNIQUE INDEX runs_request ON runs (request_key) WHERE request_key <> '';
CREATE INDEX runs_instance ON runs (instance_id, id);
CREATE INDEX runs_status ON runs (status, background, id);

CREATE TABLE findings (
    id BIGINT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    steps TEXT NOT NULL,
    plan BYTEA,
    files BYTEA
);
CREATE INDEX findings_files ON findings (id) WHERE files IS NOT NULL;

CREATE TABLE events (
    run_id BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    number BIGINT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
);

CREATE TABLE rollouts (
    id BIGINT PRIMARY KEY,
    template TEXT NOT NULL,
    target TEXT NOT NULL,
    version TEXT NOT NULL,
    release_id TEXT NOT NULL REFERENCES releases,
    status TEXT NOT NULL,
    message TEXT NOT NULL,
    asked_by TEXT NOT NULL,
    asker_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE members (
    id TEXT PRIMARY KEY,
    rollout_id BIGINT NOT NULL REFERENCES rollouts,
    instance_id TEXT NOT NULL REFERENCES instances,
    name TEXT NOT NULL,
    from_version TEXT NOT NULL,
    verdict TEXT NOT NULL,
    removals TEXT NOT NULL,
    wave INTEGER NOT NULL,
    status TEXT NOT NULL,
    message TEXT NOT NULL,
    preview_run BIGINT NOT NULL,
    deploy_run BIGINT NOT NULL
);
CREATE INDEX members_rollout ON members (rollout_id, status, wave, name);

CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY,
    queue TEXT NOT NULL,
    content BYTEA NOT NULL,
    tries INTEGER NOT NULL,
    problem TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL
);
CREATE INDEX deliveries_queue ON deliveries (queue, id);

CREATE TABLE audit (
    id BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    actor_id TEXT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    team TEXT NOT NULL,
    instance TEXT NOT NULL,
    run_id BIGINT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_instance ON audit (instance, id);
