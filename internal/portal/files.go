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

// readRelease reads a version from its source. Why that failed may name the repository, so only administrators learn it.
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

// keepOrderable keeps the release of a version that is not deprecated, and returns the version's name and the release's ID.
func (p *Portal) keepOrderable(ctx context.Context, caller *auth.Caller, template *catalog.Template, name string) (version, releaseID string, err error) {
	found, err := findOrderable(caller, template, name)
	if err == nil {
		releaseID, err = p.keepRelease(ctx, caller, template, found)
	}
	return found.Name, releaseID, err
}

// keepRelease reads a version and stores it with its files, so that it stands without its source. It returns the release's ID.
func (p *Portal) keepRelease(ctx context.Context, caller *auth.Caller, template *catalog.Template, version catalog.Version) (string, error) {
	release, err := p.readRelease(ctx, caller, template, version)
	if err != nil {
		return "", err
	}
	content, err := json.Marshal(release)
	if err != nil {
		return "", err
	}
	record := store.Release{ID: auth.Hash(string(content)), Content: string(content)}
	return record.ID, p.keepTree(ctx, release.Tree, record)
}

// keepTree stores a snapshot of a tree that the store of sources has, and any records with it.
func (p *Portal) keepTree(ctx context.Context, key string, with ...store.Record) error {
	var stored bool
	err := p.store.Write(ctx, func(tx *store.Tx) (err error) {
		if stored, err = tx.WantTree(ctx, key); err != nil {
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

// keepProgram stores the files of a sub-program that a runner has reported, and returns their key.
func (p *Portal) keepProgram(ctx context.Context, text, revision string) (string, error) {
	ref, err := source.Parse(text, "/")
	if err != nil {
		return "", err
	}
	kept, err := p.options.Sources.Save(ctx, ref, revision)
	if err != nil {
		return "", err
	}
	return kept.Key, p.keepTree(ctx, kept.Key)
}

func (p *Portal) release(ctx context.Context, reader store.Reader, id string) (*catalog.Release, error) {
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
