package portal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// startingPoint is what a request's values are applied to. It is the deployed revision, or a draft's last.
// If the request names another revision in From, that revision's values or edits are applied first.
type startingPoint struct {
	// base is what the new revision will be compared with.
	base      *store.Revision
	releaseID string
	version   string
	values    map[string]run.Value
	links     map[string]store.LinkedOutput
	// previewed has, by producer ID, the outputs that a consumer's preview uses in place of the present ones.
	previewed map[string]outputs
	// These describe the revision that From names.
	edited      []string
	setsVersion bool
	authorIDs   []string
	goesBack    bool
}

// startingPointOf returns the starting point for a request. from is 0 if the request names no revision.
func (p *Portal) startingPointOf(ctx context.Context, reader store.Reader, instance *store.Instance, from int) (s startingPoint, err error) {
	usual := cmp.Or(instance.Deployed, instance.Requested)
	named, err := reader.Revision(ctx, instance.ID, cmp.Or(min(from, math.MaxInt32), usual))
	if errors.Is(err, store.ErrNotFound) {
		return s, model.Invalid("from", "%s has no revision %d.", instance.Name, from)
	} else if err != nil {
		return s, err
	}
	if s.base = named; instance.Deployed != 0 && named.Number != usual {
		if s.base, err = reader.Revision(ctx, instance.ID, usual); err != nil {
			return s, err
		}
	}
	s.releaseID, s.version, s.links = s.base.ReleaseID, s.base.Version, lo.Assign(s.base.Links)
	if named.DeployedAt == 0 {
		// Keep the authors of a revision that was never deployed, so that they cannot approve it after someone else edits it.
		s.authorIDs = named.AuthorIDs
	}
	if s.values, err = p.parametersOf(instance, s.base); err != nil || named == s.base {
		return s, err
	}
	theirs, err := p.parametersOf(instance, named)
	s.edited, s.setsVersion, s.goesBack = named.Edited, named.SetsVersion, named.DeployedAt != 0
	if s.goesBack {
		// An old secret may have leaked, so going back leaves every secret as it is deployed now: set, or absent.
		// A link is restored, and gives its present output.
		s.setsVersion, s.edited = true, slices.DeleteFunc(slices.Sorted(maps.Keys(lo.Assign(s.values, theirs))), func(key string) bool {
			_, wasLinked := named.Links[key]
			_, isLinked := s.links[key]
			return (s.values[key].Secret || theirs[key].Secret) && !wasLinked && (!isLinked || theirs[key].Secret)
		})
	}
	if s.setsVersion {
		s.releaseID, s.version = named.ReleaseID, named.Version
	}
	for _, key := range s.edited {
		delete(s.values, key)
		delete(s.links, key)
	}
	maps.Copy(s.links, lo.PickByKeys(named.Links, s.edited))
	maps.Copy(s.values, lo.PickByKeys(theirs, s.edited))
	return s, err
}

// rebase applies a run's requested edits to the revision that is deployed when the run starts.
// So the run neither undoes a deployment that came before it, nor includes the edits of one that failed.
func (t *InstanceTx) rebase(r *store.Run) error {
	i := t.instance
	asked, err := t.revision(r.Revision)
	if err != nil {
		return err
	}
	if asked.DeployedAt != 0 {
		// The run only deploys again, so it takes whichever revision is deployed now.
		if asked, err = t.revision(i.Deployed); err != nil {
			return err
		}
	}
	stale, err := t.staleLinks(asked)
	if err == nil && (len(stale) > 0 || (asked.DeployedAt == 0 && i.Deployed != 0 && asked.Base != i.Deployed)) {
		asked, err = t.layOverDeployed(r, asked)
	}
	if err != nil {
		return err
	}
	r.Revision = asked.Number
	r.Summary, err = t.title(r, asked, maxNamesInTitle)
	return err
}

func (t *InstanceTx) layOverDeployed(r *store.Run, asked *store.Revision) (*store.Revision, error) {
	outdated, author := "It cannot take the present outputs of the instances that it uses", auth.OnBehalfOf(r.AskerIDs[0], r.AskedBy)
	if asked.DeployedAt == 0 {
		outdated, author = "Another deployment came first, and this request does not fit what that left", auth.OnBehalfOf(asked.AuthorIDs[0], asked.CreatedBy)
	}
	s, err := t.p.startingPointOf(t.ctx, t.tx.Reader, t.instance, asked.Number)
	if err != nil {
		return nil, err
	}
	revision, err := t.revise(s, "", model.Values{}, nil)
	if refused, err := model.SplitRefusal(err); err != nil {
		return nil, err
	} else if refused != nil {
		return nil, model.Conflict("%s. %s", outdated, refused.Error())
	}
	for _, key := range s.edited {
		_, had := asked.Parameters[key]
		if _, has := revision.Parameters[key]; had && !has {
			return nil, model.Conflict("%s: version %s has no parameter %s.", outdated, revision.Version, key)
		}
	}
	return revision, t.storeRevision(author, revision)
}
