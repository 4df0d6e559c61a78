package portal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// checkMayEdit requires the right to edit. Until an instance's first successful deployment, the right to create is enough.
func checkMayEdit(caller *auth.Caller, instance *store.Instance) error {
	if instance.Deployed != 0 || !caller.May(catalog.Create, instance.Team) {
		if err := caller.Require(catalog.Edit, instance.Team); err != nil {
			return err
		}
	}
	return checkNotBeingAdopted(instance)
}

func checkNotBeingAdopted(instance *store.Instance) error {
	if isBeingAdopted(instance) {
		return model.Conflict("%s is being adopted. An administrator must confirm or cancel that first.", instance.Name)
	}
	return nil
}

// Change queues a deployment: an edit, a change of version, a return to an earlier revision, or a retry.
func (p *Portal) Change(ctx context.Context, caller *auth.Caller, name string, request model.ChangeRequest) (model.Run, error) {
	request, err := p.expandRetry(ctx, caller, name, request)
	if err != nil {
		return model.Run{}, err
	}
	instance, releaseID, err := p.editable(ctx, caller, name, model.ChangeQuery{Version: request.Version, From: request.From})
	if err != nil {
		return model.Run{}, err
	}
	return p.handleRequest(ctx, caller, instance.ID, request.RequestKey, func(t *InstanceTx) (*store.Run, error) {
		if err := cmp.Or(checkMayEdit(caller, t.instance), t.checkNotBeingDestroyed(), t.checkBaseRevision(request.Base)); err != nil {
			return nil, err
		}
		return t.change(caller, releaseID, request)
	})
}

// checkBaseRevision refuses a request whose sender saw another revision than the latest requested one.
// A seen of 0 skips the check.
func (t *InstanceTx) checkBaseRevision(seen int) error {
	if seen == 0 || seen == t.instance.Requested {
		return nil
	}
	latest, err := t.revision(t.instance.Requested)
	if err != nil {
		return err
	}
	return model.Conflict("%s has changed since you began: it is now at revision %d, by %s. Check your values against that, then send them again.",
		t.instance.Name, latest.Number, latest.CreatedBy)
}

// expandRetry copies into a retry what the failed run asked for. An empty request retries the instance's last failed run.
// Other requests are returned as they are.
func (p *Portal) expandRetry(ctx context.Context, caller *auth.Caller, name string, request model.ChangeRequest) (model.ChangeRequest, error) {
	isEmpty := request.Version == "" && request.From == 0 && !request.RepairDrift &&
		request.Count()+len(request.Unset)+len(request.Replace) == 0
	if request.Retry == 0 && !isEmpty {
		return request, nil
	}
	instance, err := findVisible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return request, err
	}
	r, err := store.Get[store.Run](ctx, p.store.Reader, cmp.Or(request.Retry, instance.FailedRun))
	switch isItsOwn := err == nil && r.InstanceID == instance.ID && r.Kind == model.KindDeploy; {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return request, err
	case request.Retry == 0 && err == nil && r.Kind == model.KindDestroy && r.Altered:
		return request, model.Conflict("What failed is run %d, which had begun to destroy %s. Destroy it again to go on. To bring it back instead, deploy revision %d again.",
			r.ID, instance.Name, cmp.Or(instance.Deployed, instance.Requested))
	case request.Retry == 0 && (!isItsOwn || (instance.Deployed == 0 && r.Revision != instance.Requested)):
		// No deployment has failed, or the draft has been corrected since.
		return request, nil
	case !isItsOwn || r.Status == model.RunSucceeded:
		return request, model.Invalid("retry", "Run %d is no deployment of %s that is left to go on with.", request.Retry, instance.Name)
	case request.From != 0:
		return request, model.Invalid("from", "Leave this out of a retry.")
	}
	request.From, request.RepairDrift = r.Revision, request.RepairDrift || r.Terms.RepairDrift
	if request.Replace = append(request.Replace, model.Map(r.Terms.Replace, func(each run.Resource) string { return each.URN })...); r.Revision == r.Baseline {
		// The run only deployed the then current revision again. Retrying it must not go back to that revision.
		request.From = 0
	}
	return request, nil
}

func (t *InstanceTx) change(caller *auth.Caller, releaseID string, request model.ChangeRequest) (*store.Run, error) {
	i := t.instance
	terms, err := t.changeTerms(caller, request)
	if err != nil {
		return nil, err
	}
	s, err := t.p.startingPointOf(t.ctx, t.tx.Reader, i, request.From)
	if err != nil {
		return nil, err
	} else if s.goesBack {
		terms.GoesBackTo = request.From
	}
	if err := t.checkMayChangeImports(caller, s.base.Number); err != nil {
		return nil, err
	}
	revision, err := t.revise(s, releaseID, request.Values, request.Unset)
	if err != nil {
		return nil, err
	}
	// Going back to a revision, or retrying a failed upgrade, can change the version although the request names none.
	if warning := Deprecation(t.cat, i.Template, revision.Version); warning != "" && revision.Version != i.Version {
		return nil, model.Invalid("version", "%s This would take %s there from %s, so name another version.", warning, i.Name, i.Version)
	}
	builtOn := cmp.Or(request.From, s.base.Number)
	if revision, err = t.recordIfNew(caller, revision, builtOn); err != nil {
		return nil, err
	}
	r, err := t.queueDeploy(caller, revision, store.Run{Terms: terms})
	if err != nil {
		return nil, err
	}
	return r, t.closeOwnPreviews(caller, builtOn, r)
}

func (t *InstanceTx) changeTerms(caller *auth.Caller, request model.ChangeRequest) (store.Terms, error) {
	terms := termsOf(request.RequestOptions)
	if terms.RepairDrift = request.RepairDrift; terms.RepairDrift && t.instance.Deployed == 0 {
		return terms, model.Conflict("%s has not been deployed yet, so it has no drift to repair.", t.instance.Name)
	} else if len(request.Replace) == 0 {
		return terms, nil
	}
	if err := caller.Require(catalog.Destroy, t.instance.Team); err != nil {
		return terms, err
	}
	contents, err := t.tx.StackContentsOf(t.ctx, t.instance.ID)
	if err != nil {
		return terms, err
	}
	for _, name := range request.Replace {
		resource, problem := pickResource(contents.Resources, name)
		if problem == "" && resource.ID == "" {
			problem = resource.Name + " only groups other resources. Name one of those."
		}
		if problem != "" {
			return terms, model.Invalid("replace", "%s", problem)
		}
		terms.Replace = append(terms.Replace, resource)
	}
	return terms, nil
}

// recordIfNew stores a revision and returns it.
// If it asks for nothing beyond the revision builtOn, that one is returned instead.
func (t *InstanceTx) recordIfNew(caller *auth.Caller, revision *store.Revision, builtOn int) (*store.Revision, error) {
	earlier, err := t.revision(builtOn)
	if err != nil {
		return nil, err
	}
	before, beforeErr := t.p.parametersOf(t.instance, earlier)
	after, err := t.p.parametersOf(t.instance, revision)
	if err := errors.Join(beforeErr, err); err != nil {
		return nil, err
	}
	// While another run is open, a value that is given again counts as an edit, since that run may change the value first.
	open, err := t.OpenChanges()
	if err != nil {
		return nil, err
	}
	asksNoMore := len(revision.Edited) == 0 && !revision.SetsVersion
	if earlier.DeployedAt == 0 {
		asksNoMore = lo.Every(earlier.Edited, revision.Edited) && (earlier.SetsVersion || !revision.SetsVersion)
	}
	hasSameBase := earlier.Number == revision.Base || (earlier.DeployedAt == 0 && earlier.Base == revision.Base)
	if hasSameBase && (asksNoMore || len(open) == 0) && maps.Equal(before, after) && hasSameProgram(revision, earlier) && maps.Equal(revision.Links, earlier.Links) {
		// If a linked output has changed meanwhile, rebase picks it up when the run starts.
		return earlier, nil
	}
	return revision, t.storeRevision(caller, revision)
}

func hasSameProgram(a, b *store.Revision) bool {
	return a.ReleaseID == b.ReleaseID && maps.Equal(a.Programs, b.Programs) && bytes.Equal(a.Dependencies, b.Dependencies) &&
		slices.Equal(a.Environments, b.Environments)
}

// closeOwnPreviews supersedes the caller's unconfirmed runs of the revision that the run next builds on.
func (t *InstanceTx) closeOwnPreviews(caller *auth.Caller, revision int, next *store.Run) error {
	open, err := t.OpenChanges()
	for i := 0; i < len(open) && err == nil && revision != t.instance.Deployed; i++ {
		r := &open[i]
		if r.ID != next.ID && r.Kind == model.KindDeploy && r.Revision == revision && !r.Confirmed && r.RolloutID == 0 &&
			r.AskedBy == caller.Name && slices.Contains(r.AskerIDs, caller.ID) {
			err = t.Stop(r, model.RunSuperseded, supersededMessage(next))
		}
	}
	return err
}
