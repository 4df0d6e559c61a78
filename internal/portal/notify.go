package portal

import (
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/outbox"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// notify queues a webhook notice about the instance. The run may be nil.
func (t *InstanceTx) notify(event string, r *store.Run, message string) error {
	i := t.instance
	notice := model.Notice{
		Event: event, At: t.tx.Now().Time(), Instance: i.Name, Team: i.Team, Template: i.Template, Target: i.Target,
		Message: message, URL: t.p.URL() + "/instances/" + i.Name,
	}
	if r != nil {
		notice.Run, notice.Status, notice.URL = r.ID, r.Status, t.p.runURL(r.ID)
	}
	return outbox.Notify(t.ctx, t.tx, t.cat, notice)
}

// mirror queues a commit of the project that a run deployed. A nil archive removes the project from the mirror.
func (t *InstanceTx) mirror(r *store.Run, archive []byte) error {
	if t.cat.Mirror == nil {
		return nil
	}
	revision, err := t.revision(r.Revision)
	if err != nil {
		return err
	}
	i := t.instance
	message := fmt.Sprintf("%s: %s\n\nTemplate: %s\nVersion: %s\nRevision: %d\nTeam: %s\nTarget: %s\nRun: %s\nAsked-by: %s\n",
		i.Name, r.Summary, i.Template, revision.Version, revision.Number, i.Team, i.Target, t.p.runURL(r.ID), r.AskedBy)
	if r.DecidedBy != "" {
		message += "Approved-by: " + r.DecidedBy + "\n"
	}
	return outbox.Mirror(t.ctx, t.tx, git.Change{Name: i.Name, Archive: archive, Author: r.AskedBy, Message: message, At: r.EndedAt.Time()})
}
