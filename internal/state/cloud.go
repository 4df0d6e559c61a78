package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	progress "github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// cloud is the driver for Pulumi Cloud. It leaves each update to Pulumi's own client.
type cloud struct{ stack *Stack }

// LockMetadataKey is the key of LockRequest.Name in an update's metadata.
const LockMetadataKey = "stackyard.lock"

// Lock takes no lock, since the service admits one update at a time. If the update in progress belongs to one of
// request.Dead, Lock cancels it.
func (c cloud) Lock(ctx context.Context, request LockRequest) (func() error, error) {
	release := func() error { return nil }
	if len(request.Dead) == 0 {
		return release, nil
	}
	last, err := c.stack.LastUpdate(ctx, func(backend.UpdateInfo) bool { return true })
	if last != nil && last.Result == backend.InProgressResult && slices.Contains(request.Dead, last.Environment[LockMetadataKey]) {
		_, err = c.ForceUnlock(ctx, nil)
	}
	return release, err
}

// CheckIdle ignores the list of dead holders, since Lock has already cancelled their update.
func (c cloud) CheckIdle(ctx context.Context, _ []string) error {
	last, err := c.stack.LastUpdate(ctx, func(backend.UpdateInfo) bool { return true })
	if last != nil && last.Result == backend.InProgressResult {
		return &LockedError{Stack: c.stack.Name, Holder: "another update"}
	}
	return err
}

func (c cloud) ForceUnlock(ctx context.Context, _ func(string) error) ([]string, error) {
	err := c.stack.backend.pulumi.CancelCurrentUpdate(ctx, c.stack.ref)
	// The service answers with a conflict when the last update has ended.
	if refusal, is := errors.AsType[*apitype.ErrorResponse](err); is && refusal.Code == http.StatusConflict {
		return nil, nil
	}
	// Pulumi's client gives this error no type.
	if err != nil && strings.HasSuffix(err.Error(), "has never been updated") {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cancelling the update of %s: %w", c.stack.Name, err)
	}
	return []string{"the update in progress"}, nil
}

func (c cloud) create(ctx context.Context, initial *apitype.DeploymentV3) error {
	var untyped *apitype.UntypedDeployment
	if initial != nil {
		content, err := json.Marshal(initial)
		if err != nil {
			return err
		}
		untyped = &apitype.UntypedDeployment{Version: apitype.DeploymentSchemaVersionCurrent, Deployment: content}
	}
	_, err := c.stack.backend.pulumi.CreateStack(ctx, c.stack.ref, "", untyped, nil)
	return err
}

func (c cloud) Apply(ctx context.Context, update Update) (display.ResourceChanges, error) {
	if err := c.stack.Reload(ctx); err != nil {
		return nil, err
	}
	var unanswered []pkgresource.Operation
	observe := update.Observe
	update.Observe = func(event engine.Event) {
		if failed, is := event.Payload().(engine.ResourceOperationFailedPayload); is && update.OutcomeUnknown(failed.Metadata.URN) {
			if step := failed.Metadata; step.Op == deploy.OpCreate || step.Op == deploy.OpCreateReplacement {
				unanswered = append(unanswered, pkgresource.NewOperation(step.New.State, pkgresource.OperationTypeCreating))
			}
		}
		observe(event)
	}
	changes, err := c.run(ctx, update)
	if len(unanswered) > 0 {
		if keepErr := c.keepPending(ctx, unanswered, update.SecretsManager); keepErr != nil {
			return changes, fmt.Errorf("%s may have been created, and that could not be recorded: look for it before the next update: %w",
				unanswered[0].Resource.URN, keepErr)
		}
	}
	if _, conflict := errors.AsType[backenderr.ConflictingUpdateError](err); conflict {
		err = &LockedError{Stack: c.stack.Name, Holder: "another update"}
	}
	return changes, err
}

// keepPending records operations as pending again. Pulumi's client drops them as failed, though their outcome is
// unknown.
func (c cloud) keepPending(ctx context.Context, operations []pkgresource.Operation, secretsManager secrets.Manager) error {
	return c.stack.Edit(ctx, func(deployment *apitype.DeploymentV3) error {
		for _, operation := range operations {
			stored, _, err := stack.SerializeOperation(ctx, operation, secretsManager.Encrypter(), false)
			if err != nil {
				return err
			}
			deployment.PendingOperations = append(deployment.PendingOperations, stored)
		}
		return nil
	})
}

func (c cloud) run(ctx context.Context, update Update) (display.ResourceChanges, error) {
	service, stack, operation := c.stack.backend.pulumi, c.stack.pulumi, update.UpdateOperation
	operation.Opts.AutoApprove, operation.Opts.SkipPreview, operation.Opts.PreviewOnly = true, !update.DryRun, update.DryRun
	if update.Kind == apitype.RefreshUpdate || update.Kind == apitype.DestroyUpdate {
		path, stopLog, err := followEventLog(update)
		if err != nil {
			return nil, err
		}
		defer stopLog()
		operation.Opts.Display.EventLogPath = path
		if update.Kind == apitype.RefreshUpdate {
			return service.Refresh(ctx, stack, operation)
		}
		return service.Destroy(ctx, stack, operation)
	}
	// The client's own display is muted, since it would show the source code that progressDisplay leaves out.
	operation.Opts.Display.Stdout, operation.Opts.Display.IsInteractive = io.Discard, false
	operation.Opts.Display.Type = progress.DisplayProgress
	var shown *progressDisplay
	events, stopEvents := forwardEvents(func(event engine.Event) {
		if started, is := event.Payload().(engine.UpdateStartedEventPayload); is {
			shown = newProgressDisplay(update, c.stack.ref.Name(), started.Permalink)
		} else {
			shown.show(event)
		}
		update.Observe(event)
	})
	defer func() {
		if stopEvents(); shown != nil {
			shown.close()
		}
	}()
	if update.DryRun {
		plan, changes, err := service.Preview(ctx, stack, operation, events)
		update.reportPlan(plan)
		return changes, err
	}
	return service.Update(ctx, stack, operation, events)
}

func (c cloud) replace(ctx context.Context, deployment apitype.TypedDeployment) error {
	content, err := json.Marshal(deployment.Deployment)
	if err != nil {
		return err
	}
	return c.stack.backend.pulumi.ImportDeployment(ctx, c.stack.pulumi,
		&apitype.UntypedDeployment{Version: deployment.Version, Features: deployment.Features, Deployment: content})
}

func (c cloud) export(ctx context.Context) (apitype.TypedDeployment, error) {
	s := c.stack
	untyped, err := s.backend.pulumi.ExportDeployment(ctx, s.pulumi)
	if err != nil {
		return apitype.TypedDeployment{}, s.unreadable(ctx, err)
	}
	if len(untyped.Deployment) == 0 {
		untyped.Deployment = json.RawMessage("{}")
	}
	deployment, err := stack.UnmarshalUntypedDeployment(ctx, untyped)
	if err != nil {
		return apitype.TypedDeployment{}, stack.FormatDeploymentDeserializationError(err, s.Name.String())
	}
	return apitype.TypedDeployment{Deployment: deployment, Version: untyped.Version, Features: untyped.Features}, nil
}

func (c cloud) outputs(ctx context.Context, provider secrets.Provider) (property.Map, error) {
	return c.stack.pulumi.SnapshotStackOutputs(ctx, provider)
}

func (cloud) unrecorded() *backend.UpdateInfo { return nil }
