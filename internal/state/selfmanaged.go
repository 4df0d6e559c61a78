package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/result"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// selfManaged is the driver for folders, buckets and PostgreSQL. It runs the engine itself, to control how state is
// saved.
type selfManaged struct {
	stack *Stack
	store *store

	// ownLock is the key of the lock that Lock took.
	ownLock string
	// unfinished is the update whose journal the last read replayed.
	unfinished *backend.UpdateInfo
	// replayNoted is set once the user has been told that the state comes from a journal.
	replayNoted bool
	// doubtful are the journals that the last read could not replay.
	doubtful []run.Journal
	// journalLeft means that the checkpoint is behind the journal. The lock then stays, to keep Pulumi's CLI from using
	// that checkpoint.
	journalLeft bool
}

func (m *selfManaged) create(ctx context.Context, initial *apitype.DeploymentV3) error {
	if err := m.stack.backend.checkNoLookalike(ctx, m.stack.Name, ""); err != nil {
		return err
	}
	files, err := openCheckpoints(ctx, m.store, m.stack.Name)
	if err != nil {
		return err
	}
	if files.currentKey != "" {
		return errors.New("it already exists")
	}
	return files.Save(apitype.TypedDeployment{Deployment: initial, Version: apitype.DeploymentSchemaVersionCurrent})
}

func (m *selfManaged) replace(ctx context.Context, deployment apitype.TypedDeployment) error {
	files, err := openCheckpoints(ctx, m.store, m.stack.Name)
	if err != nil {
		return err
	}
	return files.Save(deployment)
}

func (m *selfManaged) Apply(ctx context.Context, update Update) (display.ResourceChanges, error) {
	target, err := m.target(ctx, update)
	if err != nil {
		return nil, err
	}
	if update.DryRun {
		return m.run(ctx, update, target, nil)
	}
	files, err := openCheckpoints(ctx, m.store, m.stack.Name)
	if err != nil {
		return nil, err
	}
	entry := backend.UpdateInfo{
		Kind:        update.Kind,
		StartTime:   time.Now().Unix(),
		Message:     update.M.Message,
		Environment: update.M.Environment,
		Config:      target.Config,
		Result:      backend.SucceededResult,
	}
	saver, err := newSaver(files, entry, target.Snapshot, update)
	if err != nil {
		return nil, fmt.Errorf("saving the state of %s: %w", m.stack.Name, err)
	}
	changes, err := m.run(ctx, update, target, saver)
	entry.ResourceChanges, entry.EndTime = changes, time.Now().Unix()
	if err != nil {
		entry.Result = backend.FailedResult
	}
	finishErr := saver.finish(entry)
	m.journalLeft = errors.Is(finishErr, errJournalLeft)
	if finishErr != nil && result.IsBail(err) {
		// Callers treat a bail as already shown and print nothing, so joining it to finishErr would hide finishErr.
		return changes, fmt.Errorf("the %s failed, and then: %w", update.Kind, finishErr)
	}
	return changes, errors.Join(err, finishErr)
}

func (m *selfManaged) target(ctx context.Context, update Update) (*deploy.Target, error) {
	target := &deploy.Target{
		Name:         m.stack.ref.Name(),
		Organization: selfManagedOrganization,
		Config:       update.StackConfiguration.Config,
		Decrypter:    update.StackConfiguration.Decrypter,
	}
	err := m.stack.Reload(ctx)
	if err == nil && m.stack.Exists() {
		target.Tags = m.stack.pulumi.Tags()
		target.Snapshot, err = m.snapshot(ctx, update.SecretsProvider)
	}
	return target, err
}

// run drives the engine with Pulumi's display. A dry run has no saver.
func (m *selfManaged) run(ctx context.Context, update Update, target *deploy.Target, saver saver) (display.ResourceChanges, error) {
	options := update.Opts.Display
	label := backend.ActionLabel(update.Kind, update.DryRun)
	_, _ = fmt.Fprint(options.Stdout, options.Color.Colorize(
		colors.SpecHeadline+label+" ("+m.stack.Name.String()+"):"+colors.Reset+"\n"))

	shown := newProgressDisplay(update, target.Name, "")
	events, stopEvents := forwardEvents(func(event engine.Event) {
		if shown.show(event) {
			update.Observe(event)
		}
	})

	// An empty CombinedManager saves nothing, as a dry run needs.
	var snapshots engine.SnapshotManager = &engine.CombinedManager{}
	if saver != nil {
		snapshots = saver.start(events)
	}
	scope := update.Scopes.NewScope(ctx, events, update.DryRun)
	plan, changes, err := entryPoint(update)(
		engine.UpdateInfo{Root: update.Root, Project: update.Proj, Target: target},
		&engine.Context{
			Cancel:                      scope.Context(),
			Events:                      events,
			SnapshotManager:             guardedSnapshots{snapshots, update},
			SnapshotManagerCapabilities: engine.SnapshotManagerCapabilities{StateMigrations: true},
			BackendClient:               backend.NewBackendClient(m.stack.backend.forReferences(), update.SecretsProvider),
		},
		update.Opts.Engine, update.DryRun)
	update.reportPlan(plan)
	<-shown.done
	scope.Close()
	closeErr := snapshots.Close()
	stopEvents()
	shown.close()
	if closeErr != nil {
		return changes, fmt.Errorf("saving the state of %s: %w", m.stack.Name, closeErr)
	}
	return changes, err
}

type engineFunc func(engine.UpdateInfo, *engine.Context, engine.UpdateOptions, bool) (*deploy.Plan, display.ResourceChanges, error)

func entryPoint(update Update) engineFunc {
	switch options := update.Opts.Engine; {
	case update.Kind == apitype.RefreshUpdate && options.RefreshProgram:
		return engine.RefreshV2
	case update.Kind == apitype.RefreshUpdate:
		return engine.Refresh
	case update.Kind == apitype.DestroyUpdate && options.DestroyProgram:
		return engine.DestroyV2
	case update.Kind == apitype.DestroyUpdate:
		return engine.Destroy
	}
	return engine.Update
}

// forwardEvents calls handle for each event sent on the channel. Calling stop waits for the last event.
func forwardEvents(handle func(engine.Event)) (events chan<- engine.Event, stop func()) {
	channel, done := make(chan engine.Event), make(chan struct{})
	go func() {
		defer close(done)
		for event := range channel {
			handle(event)
		}
	}()
	return channel, func() {
		close(channel)
		<-done
	}
}
