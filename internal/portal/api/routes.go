package api

import (
	"context"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// withQuery adapts a method whose whole input is a query.
func withQuery[Query, Out any](method func(context.Context, *auth.Caller, Query) (Out, error)) func(context.Context, *auth.Caller, *Query) (Out, error) {
	return func(ctx context.Context, caller *auth.Caller, query *Query) (Out, error) {
		return method(ctx, caller, *query)
	}
}

func withBody[Body, Out any](method func(context.Context, *auth.Caller, Body) (Out, error)) func(context.Context, *auth.Caller, *with[Body]) (Out, error) {
	return func(ctx context.Context, caller *auth.Caller, in *with[Body]) (Out, error) {
		return method(ctx, caller, in.Body)
	}
}

func byName[Out any](method func(context.Context, *auth.Caller, string) (Out, error)) func(context.Context, *auth.Caller, *named) (Out, error) {
	return func(ctx context.Context, caller *auth.Caller, in *named) (Out, error) {
		return method(ctx, caller, in.Name)
	}
}

func byID[Out any](method func(context.Context, *auth.Caller, int64) (Out, error)) func(context.Context, *auth.Caller, *numbered) (Out, error) {
	return func(ctx context.Context, caller *auth.Caller, in *numbered) (Out, error) {
		return method(ctx, caller, in.ID)
	}
}

func (s *service) catalogRoutes() {
	type search struct {
		Search string `query:"search" doc:"Words that must all appear"`
	}
	route(s, operation("GET /templates", "list-templates", "List the templates offered to the caller's teams"),
		func(_ context.Context, caller *auth.Caller, in *search) (model.Page[model.Template], error) {
			return asPage(s.p.Templates(caller, in.Search), nil)
		})
	type template struct {
		Name string `path:"name"`
		model.TemplateQuery
	}
	route(s, operation("GET /templates/{name}", "get-template", "Get a template's README, and the form for a new instance"),
		func(ctx context.Context, caller *auth.Caller, in *template) (model.TemplateDetail, error) {
			return s.p.Template(ctx, caller, in.Name, in.TemplateQuery)
		})
	route(s, operation("GET /places", "list-places", "Name the caller's teams, and the targets open to them"),
		func(_ context.Context, caller *auth.Caller, _ *struct{}) (model.Places, error) {
			teams, targets := s.p.Places(caller)
			return model.Places{Teams: append([]string{}, teams...), Targets: append([]string{}, targets...)}, nil
		})
	route(s, operation("GET /fleet", "get-fleet", "Count the caller's instances by template and version"),
		func(ctx context.Context, caller *auth.Caller, _ *struct{}) (model.Fleet, error) {
			return s.rollouts.Fleet(ctx, caller)
		})
	route(s, operation("GET /health", "get-health", "List what needs an administrator's attention"),
		func(ctx context.Context, caller *auth.Caller, _ *struct{}) (model.Health, error) {
			return s.p.Health(ctx, caller)
		})
}

func (s *service) instanceRoutes() {
	route(s, operation("GET /instances", "list-instances", "List the instances of the caller's teams, by name"), withQuery(s.p.Instances))
	route(s, acceptedOperation("POST /instances", "create-instance", "Create an instance"), withBody(s.p.Create))
	route(s, acceptedOperation("POST /adoptions", "adopt-stack", "Preview a template against a stack that no instance owns; confirming the run adopts it"), withBody(s.p.Adopt))
	route(s, operation("GET /instances/{name}", "get-instance", "Describe an instance, by its name or its ID"), byName(s.p.Instance))
	route(s, operation("GET /instances/{name}/revisions", "list-revisions", "List what has been asked of an instance, newest first"),
		func(ctx context.Context, caller *auth.Caller, in *named) (model.Page[model.Revision], error) {
			return asPage(s.p.Revisions(ctx, caller, in.Name))
		})
	type resource struct {
		Name     string `path:"name"`
		Resource string `query:"resource" required:"true" doc:"Its name or its URN"`
	}
	route(s, operation("GET /instances/{name}/resource", "get-resource", "Describe one of an instance's resources, with its secrets hidden"),
		func(ctx context.Context, caller *auth.Caller, in *resource) (model.InstanceResource, error) {
			return s.p.Resource(ctx, caller, in.Name, in.Resource)
		})
	type form struct {
		Name string `path:"name"`
		model.ChangeQuery
	}
	route(s, operation("GET /instances/{name}/form", "get-change-form", "Get the form for a change"),
		func(ctx context.Context, caller *auth.Caller, in *form) (model.ChangeForm, error) {
			return s.p.ChangeForm(ctx, caller, in.Name, in.ChangeQuery)
		})
	type copyQuery struct {
		Name string `path:"name"`
		model.TemplateQuery
	}
	route(s, operation("GET /instances/{name}/copy", "get-copy", "Get an order for create-instance that is filled in from an instance, but for secrets and links"),
		func(ctx context.Context, caller *auth.Caller, in *copyQuery) (model.Copy, error) {
			return s.p.Copy(ctx, caller, in.Name, in.TemplateQuery)
		})
	route(s, acceptedOperation("PATCH /instances/{name}", "change-instance", "Change parameters or the version, go back to a revision, repair drift, replace a resource, or with {} retry"),
		func(ctx context.Context, caller *auth.Caller, in *namedWith[model.ChangeRequest]) (model.Run, error) {
			return s.p.Change(ctx, caller, in.Name, in.Body)
		})
}

func (s *service) operationRoutes() {
	const post = "POST /instances/{name}/"
	route(s, acceptedOperation(post+"destroy", "destroy-instance", "Delete an instance and all of its resources"),
		func(ctx context.Context, caller *auth.Caller, in *namedWith[model.DestroyRequest]) (model.Run, error) {
			return s.p.Destroy(ctx, caller, in.Name, in.Body)
		})
	route(s, acceptedOperation(post+"refresh", "refresh-instance", "Read an instance's real resources into its state"), byName(s.p.Refresh))
	route(s, acceptedOperation(post+"drift", "check-drift", "Compare an instance's real resources with what was deployed"), byName(s.p.CheckDrift))
	route(s, acceptedOperation(post+"unlock", "unlock-instance", "Remove the lock on an instance's stack"), byName(s.p.Unlock))
	route(s, acceptedOperation(post+"repair", "repair-instance", "Decide on an interrupted create, or import or forget a resource, in an instance's state"),
		func(ctx context.Context, caller *auth.Caller, in *namedWith[*model.RepairRequest]) (model.Run, error) {
			return s.p.Repair(ctx, caller, in.Name, orEmpty(in.Body))
		})
	route(s, acceptedOperation(post+"export", "export-instance", "Render an instance as an ordinary Pulumi project, which get-export then gives"), byName(s.p.Export))
	route(s, operation(post+"reveal", "reveal-outputs", "Get secret outputs, and record who saw them"),
		func(ctx context.Context, caller *auth.Caller, in *namedWith[*model.RevealRequest]) (map[string]any, error) {
			return s.p.Reveal(ctx, caller, in.Name, orEmpty(in.Body).Output)
		})
	route(s, operation(post+"extend", "extend-instance", "Put an instance's expiry off"),
		func(ctx context.Context, caller *auth.Caller, in *namedWith[*model.ExtendRequest]) (model.Expiry, error) {
			return s.p.Extend(ctx, caller, in.Name, orEmpty(in.Body).By)
		})
	action(s, operation(post+"transfer", "transfer-instance", "Give an instance to another team"),
		func(ctx context.Context, caller *auth.Caller, in *namedWith[model.TransferRequest]) error {
			return s.p.Transfer(ctx, caller, in.Name, in.Body.Team)
		})
	action(s, operation(post+"share", "share-instance", "Let another team link to an instance"),
		func(ctx context.Context, caller *auth.Caller, in *namedWith[model.TransferRequest]) error {
			return s.p.Share(ctx, caller, in.Name, in.Body.Team)
		})
	action(s, operation(post+"unshare", "unshare-instance", "Stop sharing an instance with a team that does not use it"),
		func(ctx context.Context, caller *auth.Caller, in *namedWith[model.TransferRequest]) error {
			return s.p.Unshare(ctx, caller, in.Name, in.Body.Team)
		})
	action(s, operation(post+"protect", "protect-instance", "Refuse an instance's destroy, its expiry, and any run that replaces or deletes"),
		func(ctx context.Context, caller *auth.Caller, in *named) error {
			return s.p.Protect(ctx, caller, in.Name)
		})
	action(s, operation(post+"unprotect", "unprotect-instance", "Lift an instance's protection"),
		func(ctx context.Context, caller *auth.Caller, in *named) error {
			return s.p.Unprotect(ctx, caller, in.Name)
		})
	action(s, operation(post+"forget", "forget-instance", "Remove an instance from the portal, and leave its stack and resources"),
		func(ctx context.Context, caller *auth.Caller, in *namedWith[model.ForgetRequest]) error {
			return s.p.Forget(ctx, caller, in.Name, in.Body.Confirm)
		})
}

func (s *service) runRoutes() {
	route(s, operation("GET /runs", "list-runs", "List runs, newest first"), withQuery(s.p.Runs))
	route(s, operation("GET /runs/{id}", "get-run", "Describe a run, with its steps"), byID(s.p.Run))
	type events struct {
		ID    int64 `path:"id"`
		After int64 `query:"after" minimum:"0" doc:"The number of the last event already read"`
	}
	route(s, operation("GET /runs/{id}/events", "list-events", "Get a page of a run's log"),
		func(ctx context.Context, caller *auth.Caller, in *events) (model.Progress, error) {
			return s.p.Events(ctx, caller, in.ID, in.After)
		})
	route(s, operation("GET /runs/{id}/export", "get-export", "Get the project and passphrase of an export run, and record who took them"), byID(s.p.Exported))
	route(s, operation("POST /runs/{id}/confirm", "confirm-run", "Let a previewed run go ahead"),
		func(ctx context.Context, caller *auth.Caller, in *numberedWith[*model.ConfirmRequest]) (model.Run, error) {
			return s.p.Confirm(ctx, caller, in.ID, orEmpty(in.Body))
		})
	route(s, operation("POST /runs/{id}/end", "end-run", "Force a run to end, even if its runner cannot be reached"), byID(s.p.End))
	route(s, operation("POST /runs/{id}/cancel", "cancel-run", "End a run after the steps in flight or, if it is already stopping, at once"), byID(s.p.Cancel))
	route(s, operation("POST /runs/{id}/approve", "approve-run", "Let someone else's run do what its preview showed"),
		func(ctx context.Context, caller *auth.Caller, in *numberedWith[*model.Decision]) (model.Run, error) {
			return s.p.Approve(ctx, caller, in.ID, orEmpty(in.Body).Comment)
		})
	route(s, operation("POST /runs/{id}/reject", "reject-run", "End a run that waits for approval"),
		func(ctx context.Context, caller *auth.Caller, in *numberedWith[*model.Decision]) (model.Run, error) {
			return s.p.Reject(ctx, caller, in.ID, orEmpty(in.Body).Comment)
		})
}

func (s *service) rolloutRoutes() {
	route(s, operation("GET /rollouts", "list-rollouts", "List the latest rollouts, newest first"),
		func(ctx context.Context, caller *auth.Caller, _ *struct{}) (model.Page[model.Rollout], error) {
			return asPage(s.rollouts.Rollouts(ctx, caller))
		})
	route(s, acceptedOperation("POST /rollouts", "preview-rollout", "Preview a version or a branch against every instance of a template"), withBody(s.rollouts.PreviewRollout))
	route(s, operation("GET /rollouts/{id}", "get-rollout", "Describe a rollout, with its instances"), byID(s.rollouts.Rollout))
	route(s, operation("POST /rollouts/{id}/start", "start-rollout", "Deploy a canary and then waves"),
		func(ctx context.Context, caller *auth.Caller, in *numberedWith[*model.WavePlan]) (model.Rollout, error) {
			return s.rollouts.StartRollout(ctx, caller, in.ID, orEmpty(in.Body))
		})
	route(s, operation("POST /rollouts/{id}/pause", "pause-rollout", "Begin no more deployments"), byID(s.rollouts.PauseRollout))
	route(s, operation("POST /rollouts/{id}/resume", "resume-rollout", "Go on with a paused or stopped rollout"),
		func(ctx context.Context, caller *auth.Caller, in *numberedWith[*model.ResumeRequest]) (model.Rollout, error) {
			return s.rollouts.ResumeRollout(ctx, caller, in.ID, orEmpty(in.Body).SkipFailed)
		})
	route(s, operation("POST /rollouts/{id}/cancel", "cancel-rollout", "End a rollout, and leave the instances as they are"), byID(s.rollouts.CancelRollout))
}

func (s *service) peopleRoutes() {
	route(s, operation("GET /me", "get-caller", "Say who holds the token, and their rights"),
		func(_ context.Context, caller *auth.Caller, _ *struct{}) (model.Caller, error) {
			return caller.Caller, nil
		})
	route(s, operation("GET /tokens", "list-tokens", "List the caller's tokens, and for an administrator everyone's"),
		func(ctx context.Context, caller *auth.Caller, _ *struct{}) (model.Page[model.Token], error) {
			return asPage(s.p.Auth.Tokens(ctx, caller))
		})
	route(s, createdOperation("POST /tokens", "create-token", "Make a token"), withBody(s.p.Auth.CreateToken))
	type token struct {
		ID string `path:"id"`
	}
	action(s, operation("DELETE /tokens/{id}", "revoke-token", "Revoke a token, and those that were made with it"),
		func(ctx context.Context, caller *auth.Caller, in *token) error {
			return s.p.Auth.RevokeToken(ctx, caller, in.ID)
		})
	route(s, operation("GET /audit", "search-audit", "Search the audit log, newest first"), withQuery(s.p.Auth.Audit))
}
