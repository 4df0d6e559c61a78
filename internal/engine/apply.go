package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/autonaming"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/result"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// reportedError is a failure whose cause the display has already shown.
type reportedError struct {
	what   string
	advice []string
}

func (e reportedError) Error() string {
	return strings.Join(append([]string{"the " + e.what + " failed"}, e.advice...), "\n")
}

func (d *deployment) kind() apitype.UpdateKind {
	switch d.spec.Operation {
	case run.Preview:
		return apitype.PreviewUpdate
	case run.Refresh:
		return apitype.RefreshUpdate
	case run.Destroy:
		return apitype.DestroyUpdate
	}
	return apitype.UpdateUpdate
}

// pass is one run of the engine.
type pass struct {
	dryRun bool
	// rehearsal marks a preview that only checks the operation, and is not shown.
	rehearsal bool
}

// passed is what a pass did.
type passed struct {
	// describer is nil unless the steps were needed.
	*describer
	// events are those of a dry run that a diff is made from.
	events []engine.Event
	plan   *deploy.Plan
}

// apply runs the engine once.
func (d *deployment) apply(ctx context.Context, how pass) (passed, error) {
	var done passed
	if d.stage = run.Running; how.dryRun {
		d.stage, d.foreseen = run.Previewing, newForesight()
	}
	if d.importer, d.hosts.ImportID = d.newImporter(), nil; d.importer != nil {
		d.hosts.ImportID = d.importer.register
	}
	update, err := d.update(ctx, how, &done)
	if err != nil {
		return done, err
	}
	var hosts []plugin.Host
	update.Opts.Engine.HostFactory = func(ctx context.Context, sink, status diag.Sink, debug plugin.DebugContext) (plugin.Host, error) {
		host, err := d.hosts.newHost(ctx, sink, status, debug)
		if err != nil {
			return nil, err
		}
		host.wrap = func(loaded plugin.Provider) plugin.Provider { return d.guarded(loaded, how) }
		hosts = append(hosts, host)
		return host, nil
	}
	// The user has seen this preview before, so it is shown only if it fails.
	var rehearsed strings.Builder
	if how.rehearsal {
		shown := &update.Opts.Display
		shown.Stdout, shown.IsInteractive, shown.SuppressProgress = &rehearsed, false, true
	}
	// The scope alone tells the engine of a cancellation, so that state is still saved after one.
	changes, err := d.stack.Apply(context.WithoutCancel(ctx), update)
	// The engine is told that a root program which could not be previewed has failed.
	_, rootIsBlind := d.foreseen.unpreviewed.Load(resource.URN(""))
	if rootIsBlind && result.IsBail(err) {
		err = nil
	}
	beyond := d.beyond(how)
	if err != nil && beyond == nil {
		_, _ = fmt.Fprint(d.console.Out, rehearsed.String())
	}
	// The engine leaves this to a goroutine, which the end of the process would cut short.
	for _, host := range hosts {
		_ = host.Close()
	}
	d.result.Changes = map[string]int{}
	for step, count := range changes {
		if count > 0 {
			d.result.Changes[string(step)] = count
		}
	}
	// An update that ends at its preview has made none of the steps that this planned.
	if d.spec.Report.Steps && !how.rehearsal && (!how.dryRun || d.previewOnly()) {
		d.result.Steps = done.steps
	}
	if d.previewOnly() {
		d.reportBlindSpots()
	}
	if err == nil && how.dryRun && !how.rehearsal && !rootIsBlind {
		err = d.showPlannedOutputs(done.events)
	}
	if how.dryRun && d.importer != nil && beyond == nil {
		check := d.checkImports
		if err != nil {
			check = d.findAmbiguousImport
		}
		if refusal := check(ctx); refusal != nil {
			return done, refusal
		}
	}
	switch {
	case beyond != nil && (err == nil || result.IsBail(err)):
		return done, beyond
	case result.IsBail(err) && how.dryRun:
		return done, reportedError{"preview", d.advice}
	case result.IsBail(err):
		return done, reportedError{string(d.kind()), d.advice}
	case err == nil && d.spec.Options.ExpectNoChanges && engine.HasChanges(changes):
		return done, errors.New("there are changes, and " + d.advising("--expect-no-changes was given", "none were expected"))
	case err == nil && done.plan != nil:
		d.result.Plan, err = d.planOf(done).encode()
	}
	return done, err
}

func (d *deployment) followsPlan() bool { return d.guard != nil && d.guard.plan.Plan != nil }

// guarded puts a pass's guards in front of a provider.
func (d *deployment) guarded(provider plugin.Provider, how pass) plugin.Provider {
	provider = resolvedProvider{watchedProvider{provider, &d.cutOff}}
	if how.dryRun {
		provider = diffingProvider{provider, d.foreseen, d.hasUnknownConfig}
	}
	if d.rereads() {
		provider = d.rereading(provider)
	}
	if d.importer != nil {
		provider = importingProvider{provider, d.importer}
	}
	if d.followsPlan() {
		provider = plannedProvider{provider, d.guard}
	}
	if !how.dryRun && d.guard != nil && !d.backend.SelfManaged() {
		provider = guardedProvider{provider, d.guard, d.foreseen}
	}
	return provider
}

// update sets up a pass, which will fill in done.
func (d *deployment) update(ctx context.Context, how pass, done *passed) (state.Update, error) {
	operation, err := d.operation(ctx)
	if d.followsPlan() {
		operation.Opts.Engine.Autonamer = plannedNamer{operation.Opts.Engine.Autonamer, d.guard.plan}
	}
	update := state.Update{
		UpdateOperation: operation, Kind: d.kind(), DryRun: how.dryRun,
		OutcomeUnknown: d.cutOff.has, PlannedCreates: d.foreseen.plannedCreates(),
	}
	if !how.rehearsal && (d.spec.Report.Steps || d.makesPlan()) {
		done.describer = d.newDescriber(how.dryRun)
	}
	update.Observe = func(event engine.Event) {
		d.observe(event, how, done.describer)
		if how.dryRun {
			d.foresee(event)
		}
		if how.dryRun && isStep(event) {
			done.events = append(done.events, event)
		}
	}
	if d.guard != nil && !how.dryRun {
		update.BeforeStep = d.guard.check
	}
	if d.makesPlan() && !how.rehearsal {
		update.Opts.Engine.GeneratePlan, update.OnPlan = true, func(made *deploy.Plan) { done.plan = made }
	}
	return update, err
}

// foresee takes note of a preview's step.
func (d *deployment) foresee(event engine.Event) {
	if done, isDone := event.Payload().(engine.ResourceOutputsEventPayload); isDone {
		d.foreseen.seeDone(done.Metadata)
	}
	payload, isStep := event.Payload().(engine.ResourcePreEventPayload)
	if !isStep {
		return
	}
	step := payload.Metadata
	if d.foreseen.see(step); d.guard != nil && step.New != nil {
		// The guard keeps its refusals for the end of the pass.
		_ = d.guard.checkOptions(step.Op, step.New.State)
	}
}

// isStep reports whether a diff can be made from an event, which takes the state that Pulumi Cloud's event log drops.
func isStep(event engine.Event) bool {
	hasState := func(step engine.StepEventMetadata) bool { return step.Res == nil || step.Res.State != nil }
	switch payload := event.Payload().(type) {
	case engine.ResourcePreEventPayload:
		return !event.Internal() && hasState(payload.Metadata)
	case engine.ResourceOutputsEventPayload:
		return !event.Internal() && hasState(payload.Metadata)
	}
	return event.Type == engine.PolicyRemediationEvent || event.Type == engine.SummaryEvent
}

func (d *deployment) operation(ctx context.Context) (backend.UpdateOperation, error) {
	operation := backend.UpdateOperation{
		SecretsManager:  d.manager,
		SecretsProvider: d.keyring.ForUpdate(d.manager),
		Scopes:          scopes{cancelled: ctx.Done(), terminated: d.console.Terminate},
		Opts:            backend.UpdateOptions{Display: d.displayOptions()},
	}
	operation.Proj, operation.Root = d.project()
	sealed, err := d.config.values.seal(d.manager.Encrypter())
	if err != nil {
		return operation, fmt.Errorf("encrypting the config: %w", err)
	}
	operation.StackConfiguration = backend.StackConfiguration{
		Config: sealed, Decrypter: d.manager.Decrypter(), EnvironmentImports: d.config.environments,
	}
	if operation.M, err = d.metadata(d.config); err != nil {
		return operation, err
	}
	if operation.Opts.Engine, err = d.engineOptions(); err != nil {
		return operation, err
	}
	name := d.stack.Name
	namer, err := autonaming.ParseAutonamingConfig(
		autonaming.StackContext{Organization: name.Organization, Project: name.Project, Stack: name.Stack}, sealed, d.manager.Decrypter())
	operation.Opts.Engine.Autonamer = d.hosts.Resolver.Autonamer(namer)
	return operation, err
}

func (d *deployment) displayOptions() display.Options {
	options := display.Options{
		Color:          d.console.Color,
		IsInteractive:  d.console.Live,
		Stdout:         d.console.Out,
		Stderr:         d.console.Err,
		ShowSecrets:    d.spec.Options.ShowSecrets,
		TruncateOutput: true,
	}
	if d.console.Diff {
		options.Type = display.DisplayDiff
	}
	return options
}

func (d *deployment) engineOptions() (engine.UpdateOptions, error) {
	given := d.spec.Options
	options := engine.UpdateOptions{
		Parallel:           cmp.Or(given.Parallel, int32(max(env.Parallel.Value(), 0)), int32(4*runtime.GOMAXPROCS(0))),
		Refresh:            d.refreshes() || d.rereads(),
		RefreshProgram:     given.RunProgram && d.spec.Operation != run.Destroy,
		DestroyProgram:     given.RunProgram && d.spec.Operation == run.Destroy,
		Targets:            deploy.NewUrnTargets(given.Targets),
		TargetDependents:   given.TargetDependents,
		Excludes:           deploy.NewUrnTargets(d.exclusions()),
		ExcludeDependents:  given.ExcludeDependents,
		ReplaceTargets:     deploy.NewUrnTargets(given.Replace),
		ContinueOnError:    given.ContinueOnError,
		ShowSecrets:        given.ShowSecrets,
		CloudCredentialEnv: d.backend.PluginEnv(),

		ParallelDiff:              env.ParallelDiff.Value(),
		UseLegacyDiff:             env.EnableLegacyDiff.Value(),
		UseLegacyRefreshDiff:      env.EnableLegacyRefreshDiff.Value(),
		DisableProviderPreview:    env.DisableProviderPreview.Value(),
		DisableResourceReferences: env.DisableResourceReferences.Value(),
		DisableOutputValues:       env.DisableOutputValues.Value(),
		// Installing ahead would try to download our own providers. The others are fetched when first used.
		SkipPluginPreInstall: true,
	}
	for _, pack := range given.PolicyPacks {
		path, err := filepath.Abs(pack.Path)
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return options, fmt.Errorf("policy pack: %w", err)
		}
		options.LocalPolicyPacks = append(options.LocalPolicyPacks, engine.LocalPolicyPack{Path: path, Config: pack.Config})
	}
	return options, nil
}

func (d *deployment) refreshes() bool {
	if asked := d.spec.Options.Refresh; asked != nil {
		return *asked
	}
	if d.checkout == nil || d.checkout.Program.Project.Options == nil {
		return false
	}
	return d.checkout.Program.Project.Options.Refresh == "always"
}
