-- +goose Up
ALTER TABLE instances ADD COLUMN protection TEXT NOT NULL DEFAULT '';
ALTER TABLE instances ADD COLUMN shared_with TEXT NOT NULL DEFAULT 'null';
ALTER TABLE instances ADD COLUMN uses TEXT NOT NULL DEFAULT 'null';
ALTER TABLE instances ADD COLUMN outdated TEXT NOT NULL DEFAULT 'null';
ALTER TABLE instances ADD COLUMN cause_run BIGINT NOT NULL DEFAULT 0;
ALTER TABLE instances ADD COLUMN follow_run BIGINT NOT NULL DEFAULT 0;
ALTER TABLE revisions ADD COLUMN links TEXT NOT NULL DEFAULT 'null';
ALTER TABLE revisions ADD COLUMN linked BYTEA;
ALTER TABLE holdings ADD COLUMN last_good BYTEA;
ALTER TABLE findings ADD COLUMN outputs BYTEA;
ALTER TABLE rollouts ADD COLUMN trial BOOLEAN NOT NULL DEFAULT FALSE;

CREATE TABLE links (
    id TEXT PRIMARY KEY,
    consumer_id TEXT NOT NULL REFERENCES instances (id),
    producer_id TEXT NOT NULL REFERENCES instances (id),
    parameter TEXT NOT NULL,
    output TEXT NOT NULL
);
CREATE INDEX links_consumer ON links (consumer_id);
CREATE INDEX links_producer ON links (producer_id);

CREATE TABLE effects (
    id TEXT PRIMARY KEY,
    run_id BIGINT NOT NULL REFERENCES runs (id),
    instance_id TEXT NOT NULL REFERENCES instances (id),
    depth INTEGER NOT NULL,
    above TEXT NOT NULL,
    inputs TEXT NOT NULL,
    own BOOLEAN NOT NULL,
    pending BOOLEAN NOT NULL,
    preview_run BIGINT NOT NULL,
    message TEXT NOT NULL,
    agreed BOOLEAN NOT NULL,
    owed BOOLEAN NOT NULL,
    deploy_run BIGINT NOT NULL
);
CREATE INDEX effects_run ON effects (run_id);
CREATE INDEX effects_instance ON effects (instance_id);
