package portal

import (
	"crypto/rand"
	"fmt"
	"path"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// prepareLaunch describes the runner for a run's next phase. It gives the run a new token, which shuts out any earlier
// runner that has not begun. If the run is refused or was told to stop, prepareLaunch ends it and returns nil.
func (t *InstanceTx) prepareLaunch(r *store.Run) (*executor.Launch, error) {
	if r.Ending != "" {
		return nil, t.fail(r, "")
	}
	r.Attempt = fmt.Sprintf("portal-run-%d-%s", r.ID, auth.RandomID(8))
	var launch *executor.Launch
	err := t.enterPhase(r)
	if err == nil {
		launch, err = t.buildLaunch(r)
	}
	if refused, err := model.SplitRefusal(err); err != nil {
		return nil, err
	} else if refused != nil {
		return nil, t.fail(r, refused.Message)
	}
	last, err := t.tx.LastEventNumber(t.ctx, r.ID)
	if err != nil {
		return nil, err
	}
	r.Handle, r.TokenHash, r.FirstEvent = t.p.options.Runners.Handle(r.Attempt), auth.Hash(launch.Gate.Token), last+1
	if r.ResultKey, err = t.p.seal(t.instance, sealedResultKey, launch.Key); err != nil {
		return nil, err
	}
	return launch, t.tx.Put(t.ctx, r, store.Runner{ID: r.Handle, RunID: r.ID})
}

// enterPhase sets the phase and the revision for a run's next runner, from the instance as it is now.
func (t *InstanceTx) enterPhase(r *store.Run) error {
	target, err := t.target()
	if err != nil {
		return err
	}
	if r.Previewed {
		r.Phase = model.PhaseApply
		return t.checkPreviewStillHolds(r, target)
	}
	r.Phase, r.Baseline = model.PhasePreview, t.instance.Deployed
	switch r.Kind {
	case model.KindDeploy:
		err = t.rebase(r)
	case model.KindPreview:
	case model.KindRefresh, model.KindUnlock, model.KindRepair:
		r.Phase, r.Revision = model.PhaseApply, revisionOnStack(t.instance)
	default:
		r.Revision = revisionOnStack(t.instance)
	}
	if err == nil {
		r.Settings, err = t.p.seal(t.instance, sealedSettings, variablesOf(target))
	}
	return err
}

// checkPreviewStillHolds refuses an apply if anything that its preview depended on has changed.
// The engine's bounds cannot catch all of that: a changed variable may send the same steps to another server.
func (t *InstanceTx) checkPreviewStillHolds(r *store.Run, target *catalog.Target) error {
	if r.Baseline != t.instance.Deployed {
		return model.Conflict("Another deployment came after its preview. Retry it to see a new one.")
	}
	changed, err := t.p.changedVariables(t.instance, target, r)
	if len(changed) > 0 {
		return model.Conflict("Target %s has had %s changed since the preview. Retry it to see a new one.", target.Name, suggest.Some(changed, maxNamesInTitle))
	} else if err != nil {
		return err
	}
	report, err := t.tx.ReportOf(t.ctx, r.ID)
	if err != nil {
		return err
	}
	return t.checkProtectionAndLinks(r, report)
}

func (t *InstanceTx) buildLaunch(r *store.Run) (*executor.Launch, error) {
	target, err := t.target()
	if err != nil {
		return nil, err
	}
	revision, err := t.revision(r.Revision)
	if err != nil {
		return nil, err
	}
	release, err := t.p.loadRelease(t.ctx, t.tx.Reader, revision.ReleaseID)
	if err != nil {
		return nil, err
	}
	spec, err := t.buildSpec(r, target, revision, release)
	if err != nil {
		return nil, err
	}
	launch := &executor.Launch{
		Spec: spec, Key: run.NewKey(), Gate: &run.Gate{
			URL: fmt.Sprintf("%s%s%d", t.p.options.RunnerURL, GatePath, r.ID), Token: rand.Text() + rand.Text(), Trees: revision.Trees,
		},
		Env: map[string]string{}, Runtime: release.Runtime,
		Pod: executor.Pod{Image: target.Pod.Image, ServiceAccountName: target.Pod.ServiceAccountName, Template: target.Pod.Template},
	}
	launch.FileAccess = fileAccessOf(t.cat, target, revision.Rules, t.p.options.Backend)
	for name, setting := range target.Env {
		if launch.Env[name], err = setting.Resolve(); err != nil {
			return nil, t.p.brokenTarget(target, err)
		}
		if setting.IsSecret() {
			launch.Secrets = append(launch.Secrets, secrecy.Of(launch.Env[name])...)
		}
	}
	var passphrase string
	if err := t.p.open(t.instance, sealedPassphrase, t.instance.Passphrase, &passphrase); err != nil {
		return nil, err
	}
	if passphrase != "" || (t.instance.Adopted && launch.Env["PULUMI_CONFIG_PASSPHRASE"] == "") {
		launch.Env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
	}
	return launch, nil
}

func (p *Portal) brokenTarget(target *catalog.Target, cause error) error {
	p.log.Error("reading a target's settings", "target", target.Name, "error", cause)
	return model.Conflict("A setting of target %s cannot be read. Tell the platform team; the server's log says which.", target.Name)
}

func (t *InstanceTx) buildSpec(r *store.Run, target *catalog.Target, revision *store.Revision, release *catalog.Release) (spec run.Spec, err error) {
	i := t.instance
	spec = run.Spec{
		Source: &run.Source{Ref: release.Ref, Revision: release.Revision}, Project: i.Project, Stack: path.Join(i.Organization, i.Stack),
		SecretsProvider: i.SecretsProvider, Environments: revision.Environments, Programs: revision.Programs,
		Include: templateOf(t.cat, i, revision).Include,
		Options: run.Options{Approved: true, Message: fmt.Sprintf("%s (run %d, asked by %s)", r.Summary, r.ID, r.AskedBy)},
		Lock:    run.Lock{Name: r.Attempt, Dead: i.DeadLocks}, Existence: run.Existence{Required: i.Adopted},
		Isolation: run.Isolation{NoSourceSettings: true}, Report: run.Report{Steps: true},
	}
	if spec.Backend, err = t.backend(target); err != nil {
		return spec, err
	}
	if err := t.p.open(i, sealedDependencies, revision.Dependencies, &spec.Dependencies); err != nil {
		return spec, err
	}
	if i.Deployed != 0 {
		spec.Existence.DeployedProject = i.Project
	}
	if !r.Kind.ReadsResources() && r.Kind != model.KindUnlock {
		if spec.Config, err = t.p.parametersOf(i, revision); err != nil {
			return spec, err
		}
	}
	previews := r.Phase == model.PhasePreview
	switch r.Kind {
	case model.KindDeploy, model.KindPreview:
		t.specifyDeployment(&spec, r, target, revision)
	case model.KindExport:
		spec.Operation = run.Export
	case model.KindDestroy:
		spec.Operation, spec.Options.PreviewOnly, spec.Options.RemoveStack = run.Destroy, previews, true
		// A missing stack is an error once the instance has been deployed, since its resources may still exist.
		spec.Existence.MayBeAbsent = i.Deployed == 0
	case model.KindRefresh, model.KindDrift:
		spec.Operation, spec.Options.PreviewOnly, spec.Options.SkipPreview = run.Refresh, previews, !previews
	case model.KindUnlock:
		spec.Operation = run.Unlock
	case model.KindRepair:
		spec.Operation, spec.Repairs, spec.Existence.MayBeAbsent = run.Repair, r.Terms.Repairs, i.Deployed == 0
	}
	if spec.Report.Plan = previews && r.Kind.ChangesResources(); r.Previewed {
		spec.Options.SkipPreview = true
		spec.Bounds, err = t.bounds(r)
	}
	return spec, err
}

func (t *InstanceTx) specifyDeployment(spec *run.Spec, r *store.Run, target *catalog.Target, revision *store.Revision) {
	if spec.Operation = run.Up; r.Phase == model.PhasePreview {
		spec.Operation = run.Preview
	}
	for _, pack := range target.PolicyPacks {
		spec.Options.PolicyPacks = append(spec.Options.PolicyPacks, run.PolicyPack(pack))
	}
	for _, resource := range r.Terms.Replace {
		spec.Options.Replace = append(spec.Options.Replace, resource.URN)
	}
	if r.Terms.RepairDrift {
		spec.Options.Refresh = new(true)
	}
	if t.instance.Deployed == 0 {
		spec.Options.Imports = revision.Imports
	}
	spec.Report.Files = t.cat.Mirror != nil
}

// bounds limits an apply to the removals that its preview showed. An approved run is also held to the preview's Pulumi plan.
// A plan forbids any step that the preview could not predict, which is too strict for runs that need no approval.
func (t *InstanceTx) bounds(r *store.Run) (*run.Bounds, error) {
	report, err := t.tx.ReportOf(t.ctx, r.ID)
	if err != nil {
		return nil, err
	}
	bounds := &run.Bounds{Removals: run.RemovalsOf(report.Steps)}
	if r.Gated {
		err = t.p.open(t.instance, sealedPlan, report.Plan, &bounds.Plan)
	}
	return bounds, err
}
