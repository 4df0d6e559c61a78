-- +goose Up
ALTER TABLE instances ADD COLUMN deployed_run BIGINT NOT NULL DEFAULT 0;
ALTER TABLE instances ADD COLUMN unfinished_run BIGINT NOT NULL DEFAULT 0;
ALTER TABLE instances ADD COLUMN needs_repair BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE instances ADD COLUMN failed_check BIGINT NOT NULL DEFAULT 0;
ALTER TABLE instances ADD COLUMN changed_settings TEXT NOT NULL DEFAULT 'null';
DROP INDEX instances_live_stack;
CREATE UNIQUE INDEX instances_live_stack ON instances (project, stack, backend, organization) WHERE destroyed_at = 0;
CREATE INDEX instances_repair ON instances (name) WHERE needs_repair;
CREATE INDEX instances_unchecked ON instances (name) WHERE failed_check <> 0;
CREATE INDEX instances_warned ON instances (target) WHERE warned;

ALTER TABLE holdings ADD COLUMN details TEXT NOT NULL DEFAULT '{}';
ALTER TABLE holdings ADD COLUMN pending_creates TEXT NOT NULL DEFAULT '[]';
ALTER TABLE holdings ADD COLUMN journals TEXT NOT NULL DEFAULT '[]';
ALTER TABLE holdings ADD COLUMN absorbed TEXT NOT NULL DEFAULT '[]';

ALTER TABLE revisions ADD COLUMN base INTEGER NOT NULL DEFAULT 0;
ALTER TABLE revisions ADD COLUMN edited TEXT NOT NULL DEFAULT '[]';
ALTER TABLE revisions ADD COLUMN sets_version BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE revisions ADD COLUMN imports TEXT NOT NULL DEFAULT '{}';
ALTER TABLE revisions ADD COLUMN include TEXT NOT NULL DEFAULT '[]';

ALTER TABLE runs ADD COLUMN terms TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN settings BYTEA;
ALTER TABLE runs ADD COLUMN altered BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN comment TEXT NOT NULL DEFAULT '';
ALTER TABLE findings ADD COLUMN warnings TEXT NOT NULL DEFAULT '[]';

ALTER TABLE rollouts ADD COLUMN canary INTEGER NOT NULL DEFAULT 1;
ALTER TABLE members ADD COLUMN target TEXT NOT NULL DEFAULT '';
ALTER TABLE members ADD COLUMN canary BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX members_failed ON members (instance_id) WHERE status = 'failed';

UPDATE members SET canary = (wave = 1), target = (SELECT target FROM instances WHERE instances.id = instance_id);

UPDATE runs SET comment = message WHERE decided_by <> '' AND ending = '' AND status IN ('queued', 'running', 'succeeded', 'rejected');
UPDATE runs SET terms = '{"preview":true}' WHERE NOT confirmed AND kind IN ('deploy', 'destroy');
-- An apply that did not succeed may have changed something, unless its message says that it stopped before its first step.
UPDATE runs SET altered = TRUE WHERE kind IN ('deploy', 'destroy') AND phase = 'apply' AND begun AND status IN ('failed', 'cancelled')
    AND message NOT LIKE 'the preview failed%' AND message NOT LIKE 'the change goes beyond what was previewed, so nothing was done%';

UPDATE instances SET forgotten = FALSE WHERE adopted AND attempted = 0;
UPDATE instances SET deployed_run = COALESCE((
    SELECT MAX(runs.id) FROM runs WHERE instance_id = instances.id AND kind = 'deploy' AND runs.status = 'succeeded'), 0);
UPDATE instances SET unfinished_run = COALESCE((
    SELECT MAX(runs.id) FROM runs WHERE instance_id = instances.id AND altered AND runs.id > deployed_run), 0) WHERE failed_run <> 0;
UPDATE instances SET status = CASE WHEN deployed = 0 THEN 'draft' ELSE 'ready' END WHERE status = 'failed' AND unfinished_run = 0;

UPDATE revisions SET base = COALESCE((
    SELECT MAX(earlier.number) FROM revisions AS earlier
    WHERE earlier.instance_id = revisions.instance_id AND earlier.number < revisions.number AND earlier.deployed_at <> 0), 0);

UPDATE instances SET requested = COALESCE(
    (SELECT MAX(revision) FROM runs WHERE instance_id = instances.id AND kind = 'deploy' AND confirmed AND ended_at = 0),
    (SELECT revision FROM runs WHERE runs.id = failed_run AND kind = 'deploy'),
    deployed) WHERE deployed <> 0;
UPDATE instances SET requested = (SELECT MAX(number) FROM revisions WHERE instance_id = instances.id) WHERE deployed = 0;
