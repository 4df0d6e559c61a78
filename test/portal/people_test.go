package portal_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

type oldRow = map[string]any

// oldColumns has the columns of format 5 that must be given: those of text, of JSON, and of numbers and booleans.
var oldColumns = map[string][3]string{
	"people":   {"id name", "group_names", "admin"},
	"tokens":   {"id hash kind name person_id parent_id", "", "created_at expires_at revoked_at"},
	"releases": {"id", "content", ""},
	"rollouts": {"template target version release_id status message asked_by asker_id", "", "id created_at updated_at"},
	"audit":    {"actor_id actor action team instance detail", "", "id at run_id"},
	"instances": {
		"id name team template target version status backend organization project stack secrets_provider key_id created_by", "dead_locks",
		"adopted holds_credentials requested attempted deployed failed_run drift_run drift_checked_at lifetime expires_at warned " +
			"expiry_tried_at created_at updated_at destroyed_at",
	},
	"runs": {
		"instance_id kind status phase request_key asked_by summary decided_by message ending attempt handle token_hash", "asker_ids changes",
		"id revision baseline background confirmed previewed gated rollout_id fence lease_until begun first_event created_at started_at ended_at",
	},
}

// restoreOld loads rows into a database of format 5, which is then migrated.
func restoreOld(t *testing.T, database newDatabase, rows map[string][]oldRow) auth.Options {
	var dump bytes.Buffer
	write := func(line oldRow) { require.NoError(t, json.NewEncoder(&dump).Encode(line)) }
	write(oldRow{"version": 5})
	for _, table := range strings.Fields("people tokens releases instances runs rollouts audit") {
		for _, given := range rows[table] {
			row := oldRow{}
			for i, empty := range []any{"", "null", 0} {
				for column := range strings.FieldsSeq(oldColumns[table][i]) {
					row[column] = cmp.Or(given[column], empty)
				}
			}
			columns := slices.Sorted(maps.Keys(row))
			write(oldRow{"table": table, "columns": columns})
			write(oldRow{"row": model.Map(columns, func(column string) any { return row[column] })})
		}
	}
	address := cmp.Or(database(), filepath.Join(t.TempDir(), "portal.db"))
	require.NoError(t, store.Restore(t.Context(), address, &dump, func(context.Context, *store.Tx) error { return nil }))
	db := portaltest.OK(store.Open(t.Context(), address))(t)
	t.Cleanup(func() { _ = db.Close() })
	cat := &catalog.Catalog{Teams: []*catalog.Team{{Name: "shop", Members: map[string][]catalog.Right{"leads": catalog.Rights}}}}
	return auth.Options{Store: db, Catalog: func() *catalog.Catalog { return cat }, AdminToken: "the-first-admin-token"}
}

func peopleOfTheEarlierRelease(t *testing.T, database newDatabase) {
	ctx, rows := t.Context(), map[string][]oldRow{}
	const ann, bob, annsService = "oidc:ann", "oidc:bob", "service:b of oidc:ann"
	// Each has a token whose secret is their ID.
	for _, id := range []string{"admin", "service:a", ann, bob, annsService} {
		rows["people"] = append(rows["people"], oldRow{"id": id, "name": "boss@example.com", "group_names": `["leads"]`})
		rows["tokens"] = append(rows["tokens"], oldRow{"id": id, "hash": auth.Hash(id), "kind": "api", "person_id": id, "expires_at": store.At(time.Now().Add(time.Hour))})
	}
	options := restoreOld(t, database, rows)
	people := portaltest.OK(auth.New(ctx, options))(t)
	holder := func(secret string) *auth.Caller { return portaltest.OK(people.CallerOfToken(ctx, secret, ""))(t) }
	signOn := func(issuer, subject string) *auth.Caller {
		identity := auth.Identity{Issuer: issuer, Subject: subject, Email: subject + "@example.com", Groups: []string{"leads"}}
		return portaltest.OK(people.CallerOfSession(ctx, portaltest.OK(people.SignOn(ctx, identity, ""))(t).Secret))(t)
	}
	require.True(t, holder("admin").Admin && holder("service:a").Sees("shop") && holder(ann).Sees("shop"))
	require.Contains(t, holder(ann).Name, "(unverified ")

	hers := &store.Run{AskerIDs: []string{ann}}
	require.True(t, signOn("https://login.test", "ann").HadPartIn(hers) && holder(annsService).HadPartIn(hers))
	require.Equal(t, "ann@example.com", holder(ann).Name)
	require.NotEqual(t, bob, signOn("https://other.test", "bob").ID)
	require.Equal(t, bob, signOn("https://login.test", "bob").ID)
	_, anyone, err := auth.Approvers(ctx, options.Store.Reader, options.Catalog(), &store.Instance{InstanceRow: store.InstanceRow{Team: "shop"}}, hers)
	require.NoError(t, err)
	require.True(t, anyone)

	options.AdminToken = "the-second-admin-token"
	people = portaltest.OK(auth.New(ctx, options))(t)
	for _, secret := range []string{"admin", "service:a"} {
		_, err := people.CallerOfToken(ctx, secret, "")
		require.ErrorContains(t, err, "revoked")
	}
	require.True(t, holder(annsService).Sees("shop"))
}

func searchingAnOldAuditLog(t *testing.T, database newDatabase) {
	ctx := t.Context()
	people := portaltest.OK(auth.New(ctx, restoreOld(t, database, map[string][]oldRow{
		"instances": {
			{"id": "a", "name": "blog", "target": "dev", "status": "destroyed", "deployed": 1, "created_at": 10, "destroyed_at": 20},
			{"id": "b", "name": "blog", "target": "prod", "status": "destroyed", "deployed": 1, "created_at": 19, "destroyed_at": 30},
		},
		"runs":     {{"id": 12, "instance_id": "b", "kind": "deploy", "status": "succeeded", "ended_at": 25}},
		"releases": {{"id": "r"}},
		"rollouts": {{"id": 1, "release_id": "r", "target": "dev", "status": "finished"}},
		"audit": {
			{"id": 1, "at": 11, "action": "drifted", "instance": "blog", "run_id": 1},
			{"id": 2, "at": 20, "action": "cancelled", "instance": "blog"},
			{"id": 3, "at": 20, "action": "asked", "instance": "blog", "run_id": 12},
			{"id": 4, "at": 35, "action": "revealed", "instance": "blog", "detail": "key12"},
			{"id": 5, "at": 36, "action": "rollout-started", "detail": "rollout 1, of site v2"},
			{"id": 6, "at": 37, "action": "asked"},
		},
	})))(t)
	for query, want := range map[model.AuditQuery][]int64{
		{Target: "dev"}: {5, 2, 1}, {Search: "PROD"}: {4, 3}, {Action: "asked"}: {6, 3}, {Action: "asked", Target: "prod"}: {3},
		{Run: 12}: {3}, {Search: "Run 1"}: {1}, {Search: "blog #12 asked"}: {3}, {Search: "12"}: {4, 3},
	} {
		found := portaltest.OK(people.Audit(ctx, auth.System, query))(t).Items
		require.Equal(t, want, model.Map(found, func(e model.AuditEntry) int64 { return e.ID }), "%+v", query)
	}
	require.Equal(t, []string{"asked", "cancelled", "drifted", "revealed", "rollout-started"}, portaltest.OK(people.AuditActions(ctx))(t))
}
