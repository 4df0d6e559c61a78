-- But for the audit log's trigger, this is the same as its twin for SQLite.

-- +goose Up
ALTER TABLE people ADD COLUMN issuer TEXT NOT NULL DEFAULT '';
ALTER TABLE people ADD COLUMN subject TEXT NOT NULL DEFAULT '';
ALTER TABLE people ADD COLUMN email TEXT NOT NULL DEFAULT '';
ALTER TABLE people ADD COLUMN why_no_groups TEXT NOT NULL DEFAULT '';
ALTER TABLE people ADD COLUMN admin_token_mark TEXT NOT NULL DEFAULT '';
-- These people keep their IDs, which runs and revisions hold. They get their issuer at the next sign-on of anyone.
UPDATE people SET subject = SUBSTR(id, 6) WHERE id LIKE 'oidc:%';
CREATE UNIQUE INDEX people_identity ON people (issuer, subject) WHERE subject <> '';
CREATE INDEX people_email ON people (email);

ALTER TABLE tokens ADD COLUMN admin_mark TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN request_key TEXT NOT NULL DEFAULT '';
-- Any of these may have been made with STACKYARD_ADMIN_TOKEN. The next server to start ties them to its own.
UPDATE tokens SET admin_mark = 'unknown'
    WHERE kind <> 'link' AND (person_id = 'admin' OR (person_id LIKE 'service:%' AND person_id NOT LIKE '% of %'));

ALTER TABLE audit ADD COLUMN target TEXT NOT NULL DEFAULT '';
ALTER TABLE audit DISABLE TRIGGER audit_append_only;
-- A name can be used again, and old runs are deleted. So look by the run, then by who had the name then, then by who had it last.
UPDATE audit SET target = COALESCE(
    (SELECT i.target FROM runs JOIN instances i ON i.id = runs.instance_id WHERE runs.id = audit.run_id),
    (SELECT i.target FROM instances i WHERE i.name = audit.instance AND i.created_at <= audit.at
        AND (i.destroyed_at = 0 OR i.destroyed_at >= audit.at) ORDER BY i.created_at LIMIT 1),
    (SELECT i.target FROM instances i WHERE i.name = audit.instance AND i.created_at <= audit.at ORDER BY i.created_at DESC LIMIT 1),
    '') WHERE instance <> '';
UPDATE audit SET target = COALESCE((SELECT r.target FROM rollouts r WHERE audit.detail LIKE 'rollout ' || r.id || ',%'), '')
    WHERE action LIKE 'rollout-%';
ALTER TABLE audit ENABLE TRIGGER audit_append_only;
CREATE INDEX audit_run ON audit (run_id, id);
CREATE INDEX audit_action ON audit (action, id);
