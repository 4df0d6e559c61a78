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

// mostInTitle bounds the names in a title. The audit log and notices have them all.
const mostInTitle = 4

// mostNamed bounds the names in a message.
const mostNamed = 10

// differingKeys gives the parameters whose values differ.
func differingKeys(a, b map[string]run.Value) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(lo.Assign(a, b))), func(key string) bool { return a[key] == b[key] })
}

// title says the whole difference between what is deployed and what a deployment asks for.
func (t *InstanceTx) title(r *store.Run, asked *store.Revision, most int) (string, error) {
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
		clauses = append(clauses, "replace "+suggest.Some(model.Map(r.Terms.Replace, func(each run.Resource) string { return each.Name }), most))
	}
	if i.Deployed != 0 {
		changes, err := t.changesFromDeployed(asked, most)
		if err != nil {
			return "", err
		}
		clauses = append(clauses, changes...)
	} else if len(asked.Imports) > 0 {
		clauses = append(clauses, "import "+suggest.Some(slices.Sorted(maps.Keys(asked.Imports)), most))
	}
	text := capitalised(cmp.Or(strings.Join(clauses, " and "), "deploy again"))
	if r.RolloutID != 0 {
		text += fmt.Sprint(", in rollout ", r.RolloutID)
	}
	return text, nil
}

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func (t *InstanceTx) changesFromDeployed(asked *store.Revision, most int) (clauses []string, err error) {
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
		switch source, isLinked := asked.Links[key]; {
		case !isLinked && lo.HasKey(deployed.Links, key):
			unlinked = append(unlinked, key)
		case !isLinked:
			edited = append(edited, key)
		case source.ProducerID != deployed.Links[key].ProducerID:
			relinked = append(relinked, key+" to "+source.Producer)
		case source.Output != deployed.Links[key].Output:
			relinked = append(relinked, key+" to the "+source.Output+" of "+source.Producer)
		case slices.Contains(differing, key):
			followed = append(followed, source.Output+" of "+source.Producer)
		}
	}
	for _, clause := range []struct {
		verb    string
		objects []string
	}{{"change ", edited}, {"unlink ", unlinked}, {"link ", relinked}, {"take the new ", lo.Uniq(followed)}} {
		if len(clause.objects) > 0 {
			clauses = append(clauses, clause.verb+suggest.Some(clause.objects, most))
		}
	}
	variables, variablesErr := t.variablesSinceDeployed()
	if len(variables) > 0 {
		clauses = append(clauses, "take the target's new "+suggest.Some(variables, most))
	}
	return clauses, errors.Join(beforeErr, err, variablesErr)
}

// spellOut is a run's title in full, with its authors and what its preview removes.
func (t *InstanceTx) spellOut(r *store.Run, steps []run.Step) (string, error) {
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
		if producers := lo.MapToSlice(revision.Links, func(_ string, source store.Source) string { return source.Producer }); len(producers) > 0 {
			text += ", using " + strings.Join(union(producers, nil), " and ")
		}
		if revision.DeployedAt == 0 && !slices.Equal(authors, []string{r.AskedBy}) {
			text += ", written by " + strings.Join(authors, " and ")
		}
		text += ")"
	}
	if removed := lo.FilterMap(steps, func(step run.Step, _ int) (string, bool) { return step.Name, step.Removes() }); len(removed) > 0 {
		const mostRemoved = 20
		text += ", which replaces or deletes " + suggest.Some(removed, mostRemoved)
	}
	return text, nil
}

// auditRequest records a new run.
func (t *InstanceTx) auditRequest(caller *auth.Caller, r *store.Run) error {
	detail, err := t.spellOut(r, nil)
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
