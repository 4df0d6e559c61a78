package portal

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const mirrorQueue = "mirror"

// mirror posts the project that a run has deployed or, with no archive, its removal.
func (e *edit) mirror(r *store.Run, archive []byte) error {
	if e.cat.Mirror == nil {
		return nil
	}
	revision, err := e.revision(r.Revision)
	if err != nil {
		return err
	}
	i := e.instance
	message := fmt.Sprintf("%s: %s\n\nTemplate: %s\nVersion: %s\nRevision: %d\nTeam: %s\nTarget: %s\nRun: %s\nAsked-by: %s\n",
		i.Name, r.Summary, i.Template, revision.Version, revision.Number, i.Team, i.Target, e.p.runURL(r.ID), r.AskedBy)
	if r.DecidedBy != "" {
		message += "Approved-by: " + r.DecidedBy + "\n"
	}
	content, err := json.Marshal(git.Change{Name: i.Name, Archive: archive, Author: r.AskedBy, Message: message, At: r.EndedAt.Time()})
	if err != nil {
		return err
	}
	return e.post(mirrorQueue, content)
}

func (p *Portal) pushToMirror(ctx context.Context, delivery *store.Delivery) error {
	mirror := p.catalog().Mirror
	if mirror == nil {
		p.log.Warn("dropping a commit, as the catalog no longer has a mirror")
		return nil
	}
	repository, err := mirror.Repository.Resolve()
	if err != nil {
		return err
	}
	var change git.Change
	if err := json.Unmarshal(delivery.Content, &change); err != nil {
		return err
	}
	folder := git.Folder{Repository: repository, Branch: mirror.Branch, Path: mirror.Folder}
	if p.committer == nil || p.committer.Folder != folder {
		p.committer = &git.Committer{Folder: folder, TempDir: p.options.Sources.TempDir()}
	}
	return p.committer.Commit(ctx, change)
}
