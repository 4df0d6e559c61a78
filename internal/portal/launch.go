package portal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// attempt gives a run a new runner's name and token, which shuts out any earlier runner that has not begun.
// If the run cannot or need not go on, attempt ends it and returns nil.
func (e *edit) attempt(r *store.Run) (*executor.Launch, error) {
	if halted, err := e.isHalted(r); err != nil {
		return nil, err
	} else if r.Ending != "" {
		return nil, e.end(r, r.Ending, r.Message)
	} else if halted {
		return nil, e.end(r, model.Cancelled, recalled)
	}
	switch r.Phase = model.PhaseApply; r.Kind {
	case model.KindDrift, model.KindPreview, model.KindExport:
		r.Phase = model.PhasePreview
	case model.KindDeploy, model.KindDestroy:
		if !r.Previewed && needsPreview(e.cat.Target(e.instance.Target), r) {
			r.Phase = model.PhasePreview
		}
	}
	switch r.Kind {
	case model.KindRefresh, model.KindDrift, model.KindUnlock:
		r.Revision = e.instance.Attempted
	case model.KindExport:
		r.Revision = e.instance.Deployed
	}
	r.Baseline, r.Attempt = e.instance.Deployed, fmt.Sprintf("portal-run-%d-%s", r.ID, auth.RandomID(8))
	launch, err := e.launch(r)
	if refused, is := errors.AsType[*model.Error](err); is {
		return nil, e.fail(r, refused.Message)
	} else if err != nil {
		return nil, err
	}
	last, err := e.tx.LastEventNumber(e.ctx, r.ID)
	if err != nil {
		return nil, err
	}
	r.Handle, r.TokenHash, r.FirstEvent = e.p.options.Runners.Handle(r.Attempt), auth.Hash(launch.Gate.Token), last+1
	if r.ResultKey, err = e.p.seal(e.instance, sealedResultKey, launch.Key); err != nil {
		return nil, err
	}
	return launch, e.tx.Put(e.ctx, r, store.Runner{ID: r.Handle, RunID: r.ID})
}

func (e *edit) launch(r *store.Run) (*executor.Launch, error) {
	target, err := e.target()
	if err != nil {
		return nil, err
	}
	revision, err := e.revision(r.Revision)
	if err != nil {
		return nil, err
	}
	release, err := e.p.release(e.ctx, e.tx.Reader, revision.ReleaseID)
	if err != nil {
		return nil, err
	}
	spec, err := e.spec(r, target, revision, release)
	if err != nil {
		return nil, err
	}
	launch := &executor.Launch{
		Spec: spec, Key: run.NewKey(), Gate: &run.Gate{
			URL: fmt.Sprintf("%s%s%d", e.p.options.RunnerURL, GatePath, r.ID), Token: rand.Text() + rand.Text(), Trees: revision.Trees,
		},
		Env: map[string]string{}, Runtime: release.Runtime,
		Pod: executor.Pod{Image: target.Pod.Image, ServiceAccountName: target.Pod.ServiceAccountName, Template: target.Pod.Template},
	}
	for name, setting := range target.Env {
		if launch.Env[name], err = setting.Resolve(); err != nil {
			return nil, e.p.brokenTarget(target, err)
		}
		if setting.IsSecret() {
			launch.Secrets = append(launch.Secrets, secrecy.Of(launch.Env[name])...)
		}
	}
	var passphrase string
	if err := e.p.open(e.instance, sealedPassphrase, e.instance.Passphrase, &passphrase); err != nil {
		return nil, err
	}
	if passphrase != "" || (e.instance.Adopted && launch.Env["PULUMI_CONFIG_PASSPHRASE"] == "") {
		launch.Env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
	}
	return launch, nil
}

func (p *Portal) brokenTarget(target *catalog.Target, cause error) error {
	p.log.Error("reading a target's settings", "target", target.Name, "error", cause)
	return model.Conflict("A setting of target %s cannot be read. Tell the platform team; the server's log says which.", target.Name)
}

func (e *edit) spec(r *store.Run, target *catalog.Target, revision *store.Revision, release *catalog.Release) (spec run.Spec, err error) {
	i := e.instance
	spec = run.Spec{
		Source: &run.Source{Ref: release.Ref, Revision: release.Revision}, Project: i.Project, Stack: path.Join(i.Organization, i.Stack),
		SecretsProvider: i.SecretsProvider, Environments: revision.Environments, Programs: revision.Programs,
		Options: run.Options{Approved: true, Message: fmt.Sprintf("%s (run %d, asked by %s)", r.Summary, r.ID, r.AskedBy)},
		Lock:    run.Lock{Name: r.Attempt, Dead: i.DeadLocks}, Existence: run.Existence{Required: i.Adopted},
		Isolation: run.Isolation{NoSourceSettings: true}, Report: run.Report{Steps: true},
	}
	if spec.Backend, err = e.backend(target); err != nil {
		return spec, err
	}
	if err := e.p.open(i, sealedDependencies, revision.Dependencies, &spec.Dependencies); err != nil {
		return spec, err
	}
	if i.Deployed != 0 {
		spec.Existence.DeployedProject = i.Project
	}
	previews := r.Phase == model.PhasePreview
	switch r.Kind {
	case model.KindDeploy, model.KindPreview:
		if spec.Operation = run.Up; previews {
			spec.Operation = run.Preview
		}
		for _, pack := range target.PolicyPacks {
			spec.Options.PolicyPacks = append(spec.Options.PolicyPacks, run.PolicyPack(pack))
		}
		spec.Report.Files = e.cat.Mirror != nil
		spec.Config, err = e.p.parametersOf(i, revision)
	case model.KindExport:
		spec.Operation = run.Export
		spec.Config, err = e.p.parametersOf(i, revision)
	case model.KindDestroy:
		spec.Operation, spec.Options.PreviewOnly = run.Destroy, previews
		// A stack that has vanished after a success may still have its resources.
		spec.Existence.MayBeAbsent, spec.Options.RemoveStack = i.Deployed == 0, true
		spec.Options.SkipPreview = !previews
	case model.KindRefresh, model.KindDrift:
		spec.Operation, spec.Options.PreviewOnly, spec.Options.SkipPreview = run.Refresh, previews, !previews
	case model.KindUnlock:
		spec.Operation = run.Unlock
	}
	if err != nil || !changesResources(r) {
		return spec, err
	}
	if previews {
		spec.Report.Plan = true
	} else if r.Previewed {
		spec.Options.SkipPreview = true
		spec.Bounds, err = e.bounds(r)
	}
	return spec, err
}

// bounds holds any run to the removals that its preview showed, and an approved one to its whole plan.
// A plan also forbids what a preview cannot foresee, which is too strict where no one's approval is at stake.
func (e *edit) bounds(r *store.Run) (*run.Bounds, error) {
	finding, err := findingOf(e.ctx, e.tx.Reader, r.ID)
	if err != nil {
		return nil, err
	}
	bounds := &run.Bounds{Removals: removalsOf(finding.Steps)}
	if r.Gated {
		err = e.p.open(e.instance, sealedPlan, finding.Plan, &bounds.Plan)
	}
	return bounds, err
}
