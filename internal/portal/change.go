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

// mustEdit lets someone who may only create go on with an instance until its first success.
func mustEdit(caller *auth.Caller, instance *store.Instance) error {
	if instance.Deployed != 0 || !caller.May(catalog.Create, instance.Team) {
		if err := caller.Must(catalog.Edit, instance.Team); err != nil {
			return err
		}
	}
	return mustBeOwned(instance)
}

func mustBeOwned(instance *store.Instance) error {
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
	return p.request(ctx, caller, instance.ID, request.RequestKey, func(t *InstanceTx) (*store.Run, error) {
		if err := cmp.Or(mustEdit(caller, t.instance), t.mustNotBeEnding(), t.mustBeAt(request.Base)); err != nil {
			return nil, err
		}
		return t.change(caller, releaseID, request)
	})
}

// mustBeAt refuses a request that was made with another revision in view. It takes 0 for one that does not say.
func (t *InstanceTx) mustBeAt(seen int) error {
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

// expandRetry fills in what the run that a request goes on with asked for.
func (p *Portal) expandRetry(ctx context.Context, caller *auth.Caller, name string, request model.ChangeRequest) (model.ChangeRequest, error) {
	isEmpty := request.Version == "" && request.From == 0 && !request.RepairDrift &&
		request.Count()+len(request.Unset)+len(request.Replace) == 0
	if request.Retry == 0 && !isEmpty {
		return request, nil
	}
	instance, err := visible(ctx, p.store.Reader, caller, name)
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
		// Nothing has failed, or the draft has been corrected since.
		return request, nil
	case !isItsOwn || r.Status == model.RunSucceeded:
		return request, model.Invalid("retry", "Run %d is no deployment of %s that is left to go on with.", request.Retry, instance.Name)
	case request.From != 0:
		return request, model.Invalid("from", "Leave this out of a retry.")
	}
	request.From, request.RepairDrift = r.Revision, request.RepairDrift || r.Terms.RepairDrift
	if request.Replace = append(request.Replace, model.Map(r.Terms.Replace, func(each run.Resource) string { return each.URN })...); r.Revision == r.Baseline {
		// Its revision was the deployed one, which may since have moved on.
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
	s, err := t.p.startOf(t.ctx, t.tx.Reader, i, request.From)
	if err != nil {
		return nil, err
	} else if s.goesBack {
		terms.GoesBackTo = request.From
	}
	if err := t.mustSteerImports(caller, s.base.Number); err != nil {
		return nil, err
	}
	revision, err := t.revise(s, releaseID, request.Values, request.Unset)
	if err != nil {
		return nil, err
	}
	// Going back, or taking up an upgrade that failed, changes the version without naming one.
	if warning := Deprecation(t.cat, i.Template, revision.Version); warning != "" && revision.Version != i.Version {
		return nil, model.Invalid("version", "%s This would take %s there from %s, so name another version.", warning, i.Name, i.Version)
	}
	builtOn := cmp.Or(request.From, s.base.Number)
	if revision, err = t.recordIfNew(caller, revision, builtOn); err != nil {
		return nil, err
	}
	r, err := t.deploy(caller, revision, store.Run{Terms: terms})
	if err != nil {
		return nil, err
	}
	return r, t.closeOwnPreviews(caller, builtOn, r)
}

func (t *InstanceTx) changeTerms(caller *auth.Caller, request model.ChangeRequest) (store.Terms, error) {
	terms := termsOf(request.Asking)
	if terms.RepairDrift = request.RepairDrift; terms.RepairDrift && t.instance.Deployed == 0 {
		return terms, model.Conflict("%s has not been deployed yet, so it has no drift to repair.", t.instance.Name)
	} else if len(request.Replace) == 0 {
		return terms, nil
	}
	if err := caller.Must(catalog.Destroy, t.instance.Team); err != nil {
		return terms, err
	}
	holding, err := t.tx.HoldingOf(t.ctx, t.instance.ID)
	if err != nil {
		return terms, err
	}
	for _, name := range request.Replace {
		resource, problem := pickResource(holding.Resources, name)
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

// recordIfNew stores a revision, unless it asks for just what the one that it was built on does. It then gives that one.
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
	// A value that is given again counts as an edit while another run is open, since that run may change it.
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
		// If an output has changed all the same, the run takes it when its turn comes.
		return earlier, nil
	}
	return revision, t.record(caller, revision)
}

func hasSameProgram(a, b *store.Revision) bool {
	return a.ReleaseID == b.ReleaseID && maps.Equal(a.Programs, b.Programs) && bytes.Equal(a.Dependencies, b.Dependencies) &&
		slices.Equal(a.Environments, b.Environments)
}

// closeOwnPreviews ends the caller's unconfirmed runs of the revision that a new run goes on with.
func (t *InstanceTx) closeOwnPreviews(caller *auth.Caller, revision int, next *store.Run) error {
	open, err := t.OpenChanges()
	for i := 0; i < len(open) && err == nil && revision != t.instance.Deployed; i++ {
		r := &open[i]
		if r.ID != next.ID && r.Kind == model.KindDeploy && r.Revision == revision && !r.Confirmed && r.RolloutID == 0 &&
			r.AskedBy == caller.Name && slices.Contains(r.AskerIDs, caller.ID) {
			err = t.Stop(r, model.RunSuperseded, tookItsPlace(next))
		}
	}
	return err
}
