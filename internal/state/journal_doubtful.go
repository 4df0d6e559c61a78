package state

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// DoubtfulJournals returns the journals that may hold steps which the state lacks, as of the last read of the state.
func (s *Stack) DoubtfulJournals() []run.Journal {
	if m, is := s.driver.(*selfManaged); is {
		return m.doubtful
	}
	return nil
}

// isDoubtful reports whether a journal may hold a step that the state lacks.
func (r *storedState) isDoubtful(j *foundJournal) bool {
	return r.isUnapplied(j) && (j.damage != nil || j.start == nil || len(j.missedBy(r.state.Deployment)) > 0)
}

func (r *storedState) doubtful() (journals []run.Journal) {
	for _, j := range r.journals {
		if !r.isDoubtful(j) {
			continue
		}
		found := run.Journal{ID: j.id, Problem: fmt.Sprintf("the state was changed after %s was cut short, so its journal is not replayed", j.describe())}
		if j.damage != nil {
			found.Problem = fmt.Sprintf("the journal of %s is damaged (%v), so the state may lack its last steps", j.describe(), j.damage)
		}
		found.Problem += ". It is kept as " + j.key(".*") + " in the backend"
		if j.start != nil {
			found.Missed = j.missedBy(r.state.Deployment)
		}
		journals = append(journals, found)
	}
	return journals
}

// setAside stores the journal under a name that is never replayed, with an export of the state that it would give.
func (j *foundJournal) setAside(ctx context.Context) error {
	if j.start != nil {
		deployment, err := json.Marshal(j.state.Deployment)
		if err != nil {
			return err
		}
		export, err := json.MarshalIndent(apitype.UntypedDeployment{Version: j.state.Version, Features: j.state.Features, Deployment: deployment}, "", "  ")
		if err != nil {
			return err
		}
		if err := j.store.write(ctx, j.name, j.key(exportSuffix), export); err != nil {
			return err
		}
	}
	err := j.store.write(ctx, j.name, j.key(asideSuffix), j.content)
	j.aside = err == nil
	return err
}

// ForgetJournal deletes a journal that was set aside. The stack must be locked.
func (s *Stack) ForgetJournal(ctx context.Context, id string) error {
	j := &journalFiles{store: s.backend.store, name: s.Name, id: id}
	return j.removeAside(ctx)
}

func (j *foundJournal) describe() string {
	if j.start == nil {
		return "an update"
	}
	return fmt.Sprintf("the %s of %s", j.start.Update.Kind, time.Unix(j.start.Update.StartTime, 0).UTC().Format(time.RFC3339))
}

// missedBy describes the journal's steps that the state now does not show. It leaves out properties, which may be
// secret.
func (j *foundJournal) missedBy(now *apitype.DeploymentV3) []string {
	before, after, current := byIdentity(&j.start.Base), byIdentity(j.state.Deployment), byIdentity(now)
	var lines []string
	add := func(step string, res apitype.ResourceV3) {
		line := fmt.Sprintf("%s %s", step, res.URN)
		if res.ID != "" {
			line += fmt.Sprintf(" (ID %s)", res.ID)
		}
		lines = append(lines, line)
	}
	for _, res := range j.state.Deployment.Resources {
		old, was := before[identity(res)]
		present, is := current[identity(res)]
		switch {
		case !res.Custom || providers.IsProviderType(res.Type):
		case !was && !is:
			add("created", res)
		case was && is && modified(res).After(modified(old)) && modified(res).After(modified(present)):
			add("updated", res)
		}
	}
	for _, res := range j.start.Base.Resources {
		stays, has := after[identity(res)]
		present, is := current[identity(res)]
		if res.Custom && is && !present.PendingReplacement && (!has || stays.PendingReplacement) {
			add("deleted", res)
		}
	}
	for _, operation := range j.state.Deployment.PendingOperations {
		if CanBeMadeTwice(operation.Resource.Type, operation.Resource.Custom) && !slices.ContainsFunc(now.PendingOperations, func(known apitype.OperationV2) bool {
			return known.Type == operation.Type && known.Resource.URN == operation.Resource.URN
		}) {
			add("was "+string(operation.Type), operation.Resource)
		}
	}
	return lines
}

func identity(res apitype.ResourceV3) [2]string { return [2]string{string(res.URN), string(res.ID)} }

func byIdentity(deployment *apitype.DeploymentV3) map[[2]string]apitype.ResourceV3 {
	index := map[[2]string]apitype.ResourceV3{}
	for _, res := range deployment.Resources {
		index[identity(res)] = res
	}
	return index
}

func modified(res apitype.ResourceV3) time.Time {
	if res.Modified == nil {
		return time.Time{}
	}
	return *res.Modified
}
