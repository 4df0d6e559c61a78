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

// passOptions describe one pass: a single run of the engine. An update usually makes two, a preview and the real one.
type passOptions struct {
	dryRun bool
	// hidden marks a preview that only checks the operation, and is not shown.
	hidden bool
}

// passResult is what a pass did.
type passResult struct {
	// describer is nil unless the steps were needed.
	*describer
	// events are a dry run's step events, from which a diff is made.
	events []engine.Event
	plan   *deploy.Plan
}

// apply runs the engine once.
func (d *deployment) apply(ctx context.Context, pass passOptions) (passResult, error) {
	var done passResult
	if d.stage = run.Running; pass.dryRun {
		d.stage, d.lastPreview = run.Previewing, newPreviewSummary()
	}
	if d.importer, d.hosts.ImportID = d.newImporter(), nil; d.importer != nil {
		d.hosts.ImportID = d.importer.register
	}
	update, err := d.newUpdate(ctx, pass, &done)
	if err != nil {
		return done, err
	}
	var hosts []plugin.Host
	update.Opts.Engine.HostFactory = func(ctx context.Context, sink, status diag.Sink, debug plugin.DebugContext) (plugin.Host, error) {
		host, err := d.hosts.newHost(ctx, sink, status, debug)
		if err != nil {
			return nil, err
		}
		host.wrap = func(loaded plugin.Provider) plugin.Provider { return d.wrapProvider(loaded, pass) }
		hosts = append(hosts, host)
		return host, nil
	}
	// The user has seen this preview before, so it is shown only if it fails.
	var hiddenOutput strings.Builder
	if pass.hidden {
		shown := &update.Opts.Display
		shown.Stdout, shown.IsInteractive, shown.SuppressProgress = &hiddenOutput, false, true
	}
	// The engine learns of a cancellation only from its cancellation scope, so that the state is still saved after one.
	changes, err := d.stack.Apply(context.WithoutCancel(ctx), update)
	// A root program that could not be previewed reports a failure to the engine, but is not one.
	_, rootUnpreviewed := d.lastPreview.unpreviewed.Load(resource.URN(""))
	if rootUnpreviewed && result.IsBail(err) {
		err = nil
	}
	outOfBounds := d.boundsError(pass)
	if err != nil && outOfBounds == nil {
		_, _ = fmt.Fprint(d.console.Out, hiddenOutput.String())
	}
	// The engine closes its hosts in a goroutine, which the end of the process would cut short.
	for _, host := range hosts {
		_ = host.Close()
	}
	d.result.Changes = map[string]int{}
	for step, count := range changes {
		if count > 0 {
			d.result.Changes[string(step)] = count
		}
	}
	// Leave out the steps of an update's own preview, so that an update that stops there does not report them as done.
	if d.spec.Report.Steps && !pass.hidden && (!pass.dryRun || d.previewOnly()) {
		d.result.Steps = done.steps
	}
	if d.previewOnly() {
		d.reportUnpreviewed()
	}
	if err == nil && pass.dryRun && !pass.hidden && !rootUnpreviewed {
		err = d.showPlannedOutputs(done.events)
	}
	if pass.dryRun && d.importer != nil && outOfBounds == nil {
		check := d.checkImports
		if err != nil {
			check = d.findAmbiguousImport
		}
		if refusal := check(ctx); refusal != nil {
			return done, refusal
		}
	}
	switch {
	case outOfBounds != nil && (err == nil || result.IsBail(err)):
		return done, outOfBounds
	case result.IsBail(err) && pass.dryRun:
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

// wrapProvider puts a pass's checks in front of a provider.
func (d *deployment) wrapProvider(provider plugin.Provider, pass passOptions) plugin.Provider {
	provider = resolvedInputsProvider{unansweredTracker{provider, &d.unanswered}}
	if pass.dryRun {
		provider = diffingProvider{provider, d.lastPreview, d.hasUnknownConfig}
	}
	if d.refreshesInterrupted() {
		provider = d.withPartialRefresh(provider)
	}
	if d.importer != nil {
		provider = importingProvider{provider, d.importer}
	}
	if d.followsPlan() {
		provider = plannedProvider{provider, d.guard}
	}
	if !pass.dryRun && d.guard != nil && !d.backend.SelfManaged() {
		provider = guardedProvider{provider, d.guard, d.lastPreview}
	}
	return provider
}

// newUpdate sets up a pass, which will fill in done.
func (d *deployment) newUpdate(ctx context.Context, pass passOptions, done *passResult) (state.Update, error) {
	operation, err := d.operation(ctx)
	if d.followsPlan() {
		operation.Opts.Engine.Autonamer = plannedNamer{operation.Opts.Engine.Autonamer, d.guard.plan}
	}
	update := state.Update{
		UpdateOperation: operation, Kind: d.kind(), DryRun: pass.dryRun,
		OutcomeUnknown: d.unanswered.has, PlannedCreates: d.lastPreview.plannedCreates(),
	}
	if !pass.hidden && (d.spec.Report.Steps || d.makesPlan()) {
		done.describer = d.newDescriber(pass.dryRun)
	}
	update.Observe = func(event engine.Event) {
		d.observe(event, pass, done.describer)
		if pass.dryRun {
			d.recordPreviewEvent(event)
		}
		if pass.dryRun && isStep(event) {
			done.events = append(done.events, state.WithoutUnchanged(event))
		}
	}
	if d.guard != nil && !pass.dryRun {
		update.BeforeStep = d.guard.check
	}
	if d.makesPlan() && !pass.hidden {
		update.Opts.Engine.GeneratePlan, update.OnPlan = true, func(made *deploy.Plan) { done.plan = made }
	}
	return update, err
}

// recordPreviewEvent adds a preview's step to lastPreview.
func (d *deployment) recordPreviewEvent(event engine.Event) {
	if done, isDone := event.Payload().(engine.ResourceOutputsEventPayload); isDone {
		d.lastPreview.addDoneStep(done.Metadata)
	}
	payload, isStep := event.Payload().(engine.ResourcePreEventPayload)
	if !isStep {
		return
	}
	step := payload.Metadata
	if d.lastPreview.addStep(step); d.guard != nil && step.New != nil {
		// The guard remembers its refusals, and they are reported at the end of the pass.
		_ = d.guard.checkOptions(step.Op, step.New.State)
	}
}

// isStep reports whether a diff can be made from an event. That needs the step's state, which Pulumi Cloud's event log
// drops.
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
		Scopes:          cancelScopes{cancelled: ctx.Done(), terminated: d.console.Terminate},
		Opts:            backend.UpdateOptions{Display: d.displayOptions()},
	}
	operation.Proj, operation.Root = d.project()
	encrypted, err := d.config.values.encrypt(d.manager.Encrypter())
	if err != nil {
		return operation, fmt.Errorf("encrypting the config: %w", err)
	}
	operation.StackConfiguration = backend.StackConfiguration{
		Config: encrypted, Decrypter: d.manager.Decrypter(), EnvironmentImports: d.config.environments,
	}
	if operation.M, err = d.metadata(d.config); err != nil {
		return operation, err
	}
	if operation.Opts.Engine, err = d.engineOptions(); err != nil {
		return operation, err
	}
	name := d.stack.Name
	namer, err := autonaming.ParseAutonamingConfig(
		autonaming.StackContext{Organization: name.Organization, Project: name.Project, Stack: name.Stack}, encrypted, d.manager.Decrypter())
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
		Refresh:            d.refreshes() || d.refreshesInterrupted(),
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
