package state

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// mostListed bounds the lines of a warning that every operation prints.
const mostListed = 50

// setAside keeps a journal where it is never replayed, beside the state that it leads to.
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

// ForgetJournals deletes the journals that were set aside. The stack must be locked.
func (s *Stack) ForgetJournals(ctx context.Context) error {
	if !s.backend.SelfManaged() {
		return nil
	}
	found, err := findJournals(ctx, s.backend.store, s.Name)
	for _, j := range found {
		if !j.aside {
			continue
		}
		if err := j.removeAside(ctx); err != nil {
			return err
		}
		s.backend.notef("Deleted the journal %s", j.key(asideSuffix))
	}
	return err
}

func (j *foundJournal) describe() string {
	if j.start == nil {
		return "an update"
	}
	return fmt.Sprintf("the %s of %s", j.start.Update.Kind, time.Unix(j.start.Update.StartTime, 0).UTC().Format(time.RFC3339))
}

// warnOfKept says, once for each operation, what the journals that were not replayed hold.
func (m *selfManaged) warnOfKept(r *reading) {
	if m.told {
		return
	}
	m.told = true
	for _, j := range r.journals {
		if r.isKept(j) {
			m.stack.backend.warnf("%s", j.warning(r.state.Deployment))
		}
	}
}

func (j *foundJournal) warning(now *apitype.DeploymentV3) string {
	lines := []string{fmt.Sprintf("the state of %s was changed after %s was cut short, so that update's journal is not replayed.", j.name, j.describe())}
	if j.damage != nil {
		lines[0] = fmt.Sprintf("the journal of %s of %s is damaged (%v), so the state may lack its last steps.", j.describe(), j.name, j.damage)
	}
	if j.start != nil {
		missed := j.missedBy(now)
		if len(missed) > mostListed {
			missed = append(missed[:mostListed], fmt.Sprintf("  and %d more", len(missed)-mostListed))
		}
		if len(missed) > 0 {
			lines = append(append(lines, "It holds these steps, which the state does not show:"), missed...)
		} else if j.damage == nil {
			lines = append(lines, "The state shows all of its steps.")
		}
	}
	switch {
	case !j.aside:
		lines = append(lines, "It is kept as "+j.key(".*")+" in the backend.")
	case j.start == nil:
		lines = append(lines, "It is kept as "+j.key(asideSuffix)+" in the backend.")
	default:
		lines = append(lines, "It is kept as "+j.key(asideSuffix)+" in the backend, and the state that it leads to as "+j.id+exportSuffix+".")
	}
	return strings.Join(append(lines, fmt.Sprintf(
		"Import or delete what it created, then run `stackyard refresh -s %s --forget-journals`.", j.name)), "\n")
}

// missedBy describes the journal's steps that another state does not show. It names no property, so no secret.
func (j *foundJournal) missedBy(now *apitype.DeploymentV3) []string {
	before, after, current := byIdentity(&j.start.Base), byIdentity(j.state.Deployment), byIdentity(now)
	var lines []string
	add := func(step string, res apitype.ResourceV3) {
		line := fmt.Sprintf("  %s %s", step, res.URN)
		if res.ID != "" {
			line += fmt.Sprintf(" (ID %s)", res.ID)
		}
		lines = append(lines, line)
	}
	for _, res := range j.state.Deployment.Resources {
		old, was := before[identity(res)]
		present, is := current[identity(res)]
		switch {
		case !res.Custom:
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
		if !slices.ContainsFunc(now.PendingOperations, func(known apitype.OperationV2) bool {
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
