package portaltest

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func failed(stage run.Stage, message string) executor.Outcome {
	return executor.Outcome{Result: run.Result{Failure: &run.Failure{Stage: stage, Message: message}}, Reported: true, Dead: true}
}

func resourceNamed(name string) run.Resource {
	return run.Resource{URN: "urn:pulumi:fake::shop::fake:index:Thing::" + name, Type: "fake:index:Thing", Name: name, ID: name}
}

// stepsBetween returns the steps that turn before into after. It gives replacements only if deploys is set.
func stepsBetween(before, after Resources, deploys bool, replace []string) (steps []run.Step) {
	for _, name := range slices.Sorted(maps.Keys(lo.Assign(before, after))) {
		step := run.Step{Resource: resourceNamed(name), Action: run.ActionUpdate}
		for _, key := range slices.Sorted(maps.Keys(after[name])) {
			if old, now := before[name][key], after[name][key]; old != now {
				step.Diffs = append(step.Diffs, run.Diff{Path: key, Old: &old, New: &now})
			}
		}
		switch {
		case before[name] == nil:
			step.Action = run.ActionCreate
		case after[name] == nil:
			step.Action = run.ActionDelete
		case deploys && (before[name]["encoding"] != after[name]["encoding"] || slices.Contains(replace, step.URN)):
			step.Action = run.ActionReplace
		case len(step.Diffs) == 0:
			continue
		}
		steps = append(steps, step)
	}
	return steps
}

// refreshed returns the state as a refresh would leave it.
func (s *Stack) refreshed() Resources { return lo.PickByKeys(s.Real.clone(), lo.Keys(s.State)) }

// carryOut plays the engine for one operation.
func (s *Stack) carryOut(spec run.Spec, version string, fault Fault) executor.Outcome {
	if fault == Refuses {
		return failed(run.Previewing, "the provider refused")
	}
	outcome := executor.Outcome{Reported: true, Dead: true}
	previews := spec.Operation == run.Preview || spec.Options.PreviewOnly
	switch spec.Operation {
	case run.Refresh:
		if outcome.Result.Steps = stepsBetween(s.State, s.refreshed(), false, nil); !previews {
			s.State = s.refreshed()
		}
	case run.Repair:
		for name := range spec.Repairs.Imports {
			s.State[name] = maps.Clone(s.Real[name])
		}
		if spec.Repairs.Count() > 0 {
			s.Pending = ""
		}
	case run.Preview, run.Up, run.Destroy:
		outcome = s.change(spec, version, fault, previews)
	}
	if s.Pending != "" && outcome.Reported {
		outcome.Result.Undecided.Creates = []run.PendingCreate{{Resource: resourceNamed(s.Pending)}}
	}
	if failure := outcome.Result.Failure; !previews && outcome.Reported && (failure == nil || failure.Stage == run.Running) {
		outcome.Result.Resources = model.Map(slices.Sorted(maps.Keys(s.State)), resourceNamed)
		report(&outcome.Result, s.Outputs)
	}
	return outcome
}

func report(result *run.Result, outputs map[string]string) {
	result.Outputs, result.Secrets = map[string]any{}, map[string]any{}
	for name, text := range outputs {
		if result.Outputs[name] = text; name == "password" {
			result.Outputs[name], result.Secrets[name] = run.SecretText, text
		}
	}
}

// preview reports the note output as unknown if the database is to change, as if its provider computed it.
func (s *Stack) preview(steps []run.Step, outputs map[string]string) executor.Outcome {
	result := run.Result{Steps: steps}
	if len(outputs) > 0 && slices.ContainsFunc(steps, func(step run.Step) bool { return step.Name == "database" }) {
		outputs["note"] = run.UnknownText
	}
	for _, name := range slices.Sorted(maps.Keys(lo.Assign(s.Outputs, outputs))) {
		if s.Outputs[name] != outputs[name] {
			result.OutputChanges = append(result.OutputChanges, run.Diff{Path: name})
		}
	}
	report(&result, outputs)
	return executor.Outcome{Result: result, Reported: true, Dead: true}
}

func (s *Stack) change(spec run.Spec, version string, fault Fault, previews bool) executor.Outcome {
	if s.Pending != "" {
		return failed(run.Setup, "an earlier run stopped while creating "+s.Pending)
	}
	state, wanted := s.State, Resources{}
	if lo.FromPtr(spec.Options.Refresh) {
		state = s.refreshed()
	}
	var outputs map[string]string
	if spec.Operation != run.Destroy {
		values := lo.MapValues(spec.Config, func(value run.Value, _ string) string { return lo.Ternary(value.Unknown, run.UnknownText, value.Text) })
		wanted, outputs = Wanted(version, values), outputsOf(version, values)
	}
	steps := stepsBetween(state, wanted, true, spec.Options.Replace)
	if previews {
		return s.preview(steps, outputs)
	}
	if excess, _ := lo.Difference(run.RemovalsOf(steps), spec.Bounds.Removals); len(excess) > 0 {
		return failed(run.Previewing, "the change goes beyond what was previewed")
	}
	s.State = state
	for _, step := range steps {
		s.take(step, wanted[step.Name])
		switch fault {
		case Dies:
			s.Pending = lo.Ternary(step.Action == run.ActionCreate, step.Name, "")
			delete(s.State, s.Pending)
			return executor.Lost(run.Running, true, "the runner was killed")
		case BreaksOff:
			outcome := failed(run.Running, "the provider broke off")
			outcome.Result.Steps, s.Outputs = steps[:1], outputs
			return outcome
		}
	}
	s.Outputs = outputs
	return executor.Outcome{Result: run.Result{Steps: steps}, Reported: true, Dead: true}
}

func (s *Stack) take(step run.Step, properties map[string]string) {
	if s.Touched++; step.Removes() {
		s.Removed++
	} else if step.Action == run.ActionCreate && s.Real[step.Name] != nil {
		s.Doubled++
	}
	if s.State[step.Name], s.Real[step.Name] = maps.Clone(properties), maps.Clone(properties); properties == nil {
		delete(s.State, step.Name)
		delete(s.Real, step.Name)
	}
}
