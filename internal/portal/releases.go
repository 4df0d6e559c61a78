package portal

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// readRelease reads a version from its source. The cause of a failure may name the repository, so only administrators see it.
func (p *Portal) readRelease(ctx context.Context, caller *auth.Caller, template *catalog.Template, version catalog.Version) (*catalog.Release, error) {
	release, err := p.options.Catalog.Release(ctx, template, version)
	if err == nil || ctx.Err() != nil {
		return release, err
	}
	p.log.Warn("reading a template", "template", template.Name, "version", version.Name, "error", err)
	return nil, unreadable(caller, "Version "+version.Name+" of "+template.Name, err.Error())
}

func unreadable(caller *auth.Caller, what, cause string) error {
	if caller.Admin {
		return model.Refusal(http.StatusFailedDependency, "%s cannot be read: %s", what, cause)
	}
	return model.Refusal(http.StatusFailedDependency, "%s cannot be read at present. Try again later, or tell the platform team.", what)
}

// storeVersion finds a version that is not deprecated and stores its release.
// It returns the version's name and the release's ID.
func (p *Portal) storeVersion(ctx context.Context, caller *auth.Caller, template *catalog.Template, name string) (version, releaseID string, err error) {
	found, err := findUndeprecated(caller, template, name)
	if err == nil {
		releaseID, err = p.storeRelease(ctx, caller, template, found)
	}
	return found.Name, releaseID, err
}

// storeRelease reads a version and stores it in the database with its files, so that instances keep working if the source
// disappears. It returns the release's ID.
func (p *Portal) storeRelease(ctx context.Context, caller *auth.Caller, template *catalog.Template, version catalog.Version) (string, error) {
	release, err := p.readRelease(ctx, caller, template, version)
	if err != nil {
		return "", err
	}
	content, err := json.Marshal(release)
	if err != nil {
		return "", err
	}
	record := store.Release{ID: auth.Hash(string(content)), Content: string(content)}
	return record.ID, p.storeTree(ctx, release.Tree, record)
}

// storeTree copies a tree of files from the source store to the database, unless it is there already.
// It also stores the records in with.
func (p *Portal) storeTree(ctx context.Context, key string, with ...store.Record) error {
	var stored bool
	err := p.store.Write(ctx, func(tx *store.Tx) (err error) {
		if stored, err = tx.TouchTree(ctx, key); err != nil {
			return err
		}
		return tx.Put(ctx, with...)
	})
	if stored || err != nil {
		return err
	}
	content, err := p.options.Sources.Snapshot(ctx, key)
	if err != nil {
		return err
	}
	return p.store.Write(ctx, func(tx *store.Tx) error {
		return tx.Put(ctx, store.Tree{ID: key, Content: content, WantedAt: p.store.Now()})
	})
}

// storeSubProgram stores the files of a sub-program that a runner has reported, and returns the key of their tree.
func (p *Portal) storeSubProgram(ctx context.Context, text, revision string) (string, error) {
	ref, err := source.Parse(text, "/")
	if err != nil {
		return "", err
	}
	kept, err := p.options.Sources.Save(ctx, ref, revision)
	if err != nil {
		return "", err
	}
	return kept.Key, p.storeTree(ctx, kept.Key)
}

func (p *Portal) loadRelease(ctx context.Context, reader store.Reader, id string) (*catalog.Release, error) {
	if known, has := p.releases.Load(id); has {
		return known.(*catalog.Release), nil
	}
	record, err := store.Get[store.Release](ctx, reader, id)
	if err != nil {
		return nil, fmt.Errorf("reading release %s: %w", id, err)
	}
	release := &catalog.Release{}
	if err := json.Unmarshal([]byte(record.Content), release); err != nil {
		return nil, err
	}
	p.releases.Store(id, release)
	return release, nil
}
