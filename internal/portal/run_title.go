package portal

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// maxNamesInTitle limits the names in a run's title. The audit log and notices have them all.
const maxNamesInTitle = 4

const maxNamesInMessage = 10

// differingKeys gives the parameters whose values differ.
func differingKeys(a, b map[string]run.Value) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(lo.Assign(a, b))), func(key string) bool { return a[key] == b[key] })
}

// title summarises all that a deployment changes, such as "Change version to v2 and change size".
func (t *InstanceTx) title(r *store.Run, asked *store.Revision, maxNames int) (string, error) {
	i := t.instance
	var clauses []string
	switch {
	case i.Deployed == 0 && i.Adopted:
		clauses = append(clauses, "adopt stack "+i.Project+"/"+i.Stack)
	case i.Deployed == 0 && r.Terms.CopyOf != "":
		clauses = append(clauses, "create as a copy of "+r.Terms.CopyOf)
	case i.Deployed == 0:
		clauses = append(clauses, "create from "+i.Template)
	case r.Terms.GoesBackTo != 0:
		clauses = append(clauses, fmt.Sprint("go back to revision ", r.Terms.GoesBackTo))
	}
	if r.Terms.RepairDrift {
		clauses = append(clauses, "repair drift")
	}
	if len(r.Terms.Replace) > 0 {
		clauses = append(clauses, "replace "+suggest.Some(model.Map(r.Terms.Replace, func(each run.Resource) string { return each.Name }), maxNames))
	}
	if i.Deployed != 0 {
		changes, err := t.changesFromDeployed(asked, maxNames)
		if err != nil {
			return "", err
		}
		clauses = append(clauses, changes...)
	} else if len(asked.Imports) > 0 {
		clauses = append(clauses, "import "+suggest.Some(slices.Sorted(maps.Keys(asked.Imports)), maxNames))
	}
	text := capitalised(cmp.Or(strings.Join(clauses, " and "), "deploy again"))
	if r.RolloutID != 0 {
		text += fmt.Sprint(", in rollout ", r.RolloutID)
	}
	return text, nil
}

func stepNames(steps []run.Step) []string {
	return model.Map(steps, func(step run.Step) string { return step.Name })
}

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func (t *InstanceTx) changesFromDeployed(asked *store.Revision, maxNames int) (clauses []string, err error) {
	deployed, err := t.revision(t.instance.Deployed)
	if err != nil {
		return nil, err
	}
	before, beforeErr := t.p.parametersOf(t.instance, deployed)
	after, err := t.p.parametersOf(t.instance, asked)
	if asked.Version != deployed.Version {
		clauses = append(clauses, "change version to "+asked.Version)
	}
	var edited, unlinked, relinked, followed []string
	differing := differingKeys(before, after)
	for _, key := range union(differing, lo.Keys(lo.Assign(asked.Links, deployed.Links))) {
		switch origin, isLinked := asked.Links[key]; {
		case !isLinked && lo.HasKey(deployed.Links, key):
			unlinked = append(unlinked, key)
		case !isLinked:
			edited = append(edited, key)
		case origin.ProducerID != deployed.Links[key].ProducerID:
			relinked = append(relinked, key+" to "+origin.Producer)
		case origin.Output != deployed.Links[key].Output:
			relinked = append(relinked, key+" to the "+origin.Output+" of "+origin.Producer)
		case slices.Contains(differing, key):
			followed = append(followed, origin.Output+" of "+origin.Producer)
		}
	}
	for _, clause := range []struct {
		verb    string
		objects []string
	}{{"change ", edited}, {"unlink ", unlinked}, {"link ", relinked}, {"take the new ", lo.Uniq(followed)}} {
		if len(clause.objects) > 0 {
			clauses = append(clauses, clause.verb+suggest.Some(clause.objects, maxNames))
		}
	}
	variables, variablesErr := t.variablesSinceDeployed()
	if len(variables) > 0 {
		clauses = append(clauses, "take the target's new "+suggest.Some(variables, maxNames))
	}
	return clauses, errors.Join(beforeErr, err, variablesErr)
}

// fullTitle is a run's title with no names left out, plus its revision, its authors and the removals among steps.
func (t *InstanceTx) fullTitle(r *store.Run, steps []run.Step) (string, error) {
	text := r.Summary
	if r.Kind == model.KindDeploy {
		revision, err := t.revision(r.Revision)
		if err != nil {
			return "", err
		}
		if text, err = t.title(r, revision, math.MaxInt); err != nil {
			return "", err
		}
		authors, err := auth.NamesOf(t.ctx, t.tx.Reader, revision.AuthorIDs)
		if err != nil {
			return "", err
		}
		text += fmt.Sprintf(" (revision %d, version %s", revision.Number, revision.Version)
		if producers := lo.MapToSlice(revision.Links, func(_ string, origin store.LinkedOutput) string { return origin.Producer }); len(producers) > 0 {
			text += ", using " + strings.Join(union(producers, nil), " and ")
		}
		if revision.DeployedAt == 0 && !slices.Equal(authors, []string{r.AskedBy}) {
			text += ", written by " + strings.Join(authors, " and ")
		}
		text += ")"
	}
	if removed := stepNames(run.RemovingSteps(steps)); len(removed) > 0 {
		const maxRemovedNames = 20
		text += ", which replaces or deletes " + suggest.Some(removed, maxRemovedNames)
	}
	return text, nil
}

// auditRequest records a new run in the audit log.
func (t *InstanceTx) auditRequest(caller *auth.Caller, r *store.Run) error {
	detail, err := t.fullTitle(r, nil)
	switch {
	case err != nil:
		return err
	case !r.Confirmed:
		return t.audit(caller, "previewed", r.ID, detail)
	case r.Terms.AllowRemovals && r.Kind == model.KindDeploy:
		detail += ", with removals allowed"
	}
	return t.audit(caller, "asked", r.ID, detail)
}
