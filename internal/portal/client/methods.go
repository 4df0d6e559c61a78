package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func instancePath(name, rest string) string { return "/instances" + segment(name) + rest }

func runPath(id int64, rest string) string { return fmt.Sprintf("/runs/%d%s", id, rest) }

func rolloutPath(id int64, rest string) string { return fmt.Sprintf("/rollouts/%d%s", id, rest) }

// Caller says who holds the token.
func (c *Client) Caller(ctx context.Context) (model.Caller, error) {
	return get[model.Caller](ctx, c, "/me")
}

// Health lists what needs an administrator's attention.
func (c *Client) Health(ctx context.Context) (model.Health, error) {
	return get[model.Health](ctx, c, "/health")
}

// Places names the teams that the caller sees, and the targets open to any of them.
func (c *Client) Places(ctx context.Context) (teams, targets []string, err error) {
	places, err := get[model.Places](ctx, c, "/places")
	return places.Teams, places.Targets, err
}

// Fleet counts instances by template and version.
func (c *Client) Fleet(ctx context.Context) (model.Fleet, error) {
	return get[model.Fleet](ctx, c, "/fleet")
}

// Templates lists the templates that mention each word of search.
func (c *Client) Templates(ctx context.Context, search string) ([]model.Template, error) {
	return items[model.Template](ctx, c, "/templates?search="+url.QueryEscape(search))
}

// Template gives a README, and the form for a new instance.
func (c *Client) Template(ctx context.Context, name string, query model.TemplateQuery) (model.TemplateDetail, error) {
	return get[model.TemplateDetail](ctx, c, "/templates"+segment(name)+encodeQuery(query))
}

// Instances returns a page of instances, by name.
func (c *Client) Instances(ctx context.Context, query model.InstanceQuery) (model.Page[model.Instance], error) {
	return get[model.Page[model.Instance]](ctx, c, "/instances"+encodeQuery(query))
}

// Instance describes one instance.
func (c *Client) Instance(ctx context.Context, name string) (model.InstanceDetail, error) {
	return get[model.InstanceDetail](ctx, c, instancePath(name, ""))
}

// Revisions lists an instance's requested revisions, newest first.
func (c *Client) Revisions(ctx context.Context, name string) ([]model.Revision, error) {
	return items[model.Revision](ctx, c, instancePath(name, "/revisions"))
}

// ChangeForm gives the form for a change.
func (c *Client) ChangeForm(ctx context.Context, name string, query model.ChangeQuery) (model.ChangeForm, error) {
	return get[model.ChangeForm](ctx, c, instancePath(name, "/form")+encodeQuery(query))
}

// Create queues a new instance.
func (c *Client) Create(ctx context.Context, request model.CreateRequest) (model.Run, error) {
	return post[model.Run](ctx, c, "/instances", request)
}

// Adopt previews a template against a stack that no instance owns.
func (c *Client) Adopt(ctx context.Context, request model.AdoptRequest) (model.Run, error) {
	return post[model.Run](ctx, c, "/adoptions", request)
}

// Change queues a deployment.
func (c *Client) Change(ctx context.Context, name string, request model.ChangeRequest) (model.Run, error) {
	return call[model.Run](ctx, c, http.MethodPatch, instancePath(name, ""), request)
}

// Destroy queues the deletion of an instance and its resources.
func (c *Client) Destroy(ctx context.Context, name string, request model.DestroyRequest) (model.Run, error) {
	return post[model.Run](ctx, c, instancePath(name, "/destroy"), request)
}

// Refresh queues a reading of real resources into state.
func (c *Client) Refresh(ctx context.Context, name string) (model.Run, error) {
	return post[model.Run](ctx, c, instancePath(name, "/refresh"), nil)
}

// CheckDrift queues a comparison of real resources with what was deployed.
func (c *Client) CheckDrift(ctx context.Context, name string) (model.Run, error) {
	return post[model.Run](ctx, c, instancePath(name, "/drift"), nil)
}

// Unlock queues the removal of a stack's lock.
func (c *Client) Unlock(ctx context.Context, name string) (model.Run, error) {
	return post[model.Run](ctx, c, instancePath(name, "/unlock"), nil)
}

// Repair queues decisions about an instance's state.
func (c *Client) Repair(ctx context.Context, name string, request model.RepairRequest) (model.Run, error) {
	return post[model.Run](ctx, c, instancePath(name, "/repair"), request)
}

// Resource describes one of an instance's resources.
func (c *Client) Resource(ctx context.Context, name, resource string) (model.InstanceResource, error) {
	return get[model.InstanceResource](ctx, c, instancePath(name, "/resource?resource="+url.QueryEscape(resource)))
}

// Export queues a run that writes an instance as a Pulumi project. Exported returns the result.
func (c *Client) Export(ctx context.Context, name string) (model.Run, error) {
	return post[model.Run](ctx, c, instancePath(name, "/export"), nil)
}

// Exported gives what an export run made.
func (c *Client) Exported(ctx context.Context, id int64) (model.Export, error) {
	return get[model.Export](ctx, c, runPath(id, "/export"))
}

// Reveal returns one secret output, or all of them if output is "".
func (c *Client) Reveal(ctx context.Context, name, output string) (map[string]any, error) {
	return post[map[string]any](ctx, c, instancePath(name, "/reveal"), model.RevealRequest{Output: output})
}

// Extend postpones an instance's expiry, and returns the new one.
func (c *Client) Extend(ctx context.Context, name, by string) (model.Expiry, error) {
	return post[model.Expiry](ctx, c, instancePath(name, "/extend"), model.ExtendRequest{By: by})
}

// Transfer gives an instance to another team.
func (c *Client) Transfer(ctx context.Context, name, team string) error {
	_, err := post[struct{}](ctx, c, instancePath(name, "/transfer"), model.TransferRequest{Team: team})
	return err
}

// Share lets another team link to an instance.
func (c *Client) Share(ctx context.Context, name, team string) error {
	_, err := post[struct{}](ctx, c, instancePath(name, "/share"), model.TransferRequest{Team: team})
	return err
}

// Unshare stops sharing an instance with a team.
func (c *Client) Unshare(ctx context.Context, name, team string) error {
	_, err := post[struct{}](ctx, c, instancePath(name, "/unshare"), model.TransferRequest{Team: team})
	return err
}

// Protect makes the portal refuse to remove anything of an instance.
func (c *Client) Protect(ctx context.Context, name string) error {
	_, err := post[struct{}](ctx, c, instancePath(name, "/protect"), nil)
	return err
}

// Unprotect lifts an instance's protection.
func (c *Client) Unprotect(ctx context.Context, name string) error {
	_, err := post[struct{}](ctx, c, instancePath(name, "/unprotect"), nil)
	return err
}

// Copy returns the values for creating a copy of an instance.
func (c *Client) Copy(ctx context.Context, name string, query model.TemplateQuery) (model.Copy, error) {
	return get[model.Copy](ctx, c, instancePath(name, "/copy")+encodeQuery(query))
}

// Forget removes an instance from the portal, and leaves its resources.
func (c *Client) Forget(ctx context.Context, name, confirm string) error {
	_, err := post[struct{}](ctx, c, instancePath(name, "/forget"), model.ForgetRequest{Confirm: confirm})
	return err
}

// Runs returns a page of runs, newest first.
func (c *Client) Runs(ctx context.Context, query model.RunQuery) (model.Page[model.Run], error) {
	return get[model.Page[model.Run]](ctx, c, "/runs"+encodeQuery(query))
}

// Run describes one run.
func (c *Client) Run(ctx context.Context, id int64) (model.RunDetail, error) {
	return get[model.RunDetail](ctx, c, runPath(id, ""))
}

// Events gives a page of a run's events after a number.
func (c *Client) Events(ctx context.Context, id, after int64) (model.Progress, error) {
	return get[model.Progress](ctx, c, runPath(id, fmt.Sprint("/events?after=", after)))
}

// Confirm lets a previewed run go ahead, in place of the waiting runs that are named.
func (c *Client) Confirm(ctx context.Context, id int64, displace ...int64) (model.Run, error) {
	return post[model.Run](ctx, c, runPath(id, "/confirm"), model.ConfirmRequest{Displace: displace})
}

// Cancel ends a run.
func (c *Client) Cancel(ctx context.Context, id int64) (model.Run, error) {
	return post[model.Run](ctx, c, runPath(id, "/cancel"), nil)
}

// End forces a run to end.
func (c *Client) End(ctx context.Context, id int64) (model.Run, error) {
	return post[model.Run](ctx, c, runPath(id, "/end"), nil)
}

// Approve lets a run do what its preview showed.
func (c *Client) Approve(ctx context.Context, id int64, comment string) (model.Run, error) {
	return post[model.Run](ctx, c, runPath(id, "/approve"), model.Decision{Comment: comment})
}

// Reject ends a run that waits for approval.
func (c *Client) Reject(ctx context.Context, id int64, comment string) (model.Run, error) {
	return post[model.Run](ctx, c, runPath(id, "/reject"), model.Decision{Comment: comment})
}

// Rollouts lists the latest rollouts, newest first.
func (c *Client) Rollouts(ctx context.Context) ([]model.Rollout, error) {
	return items[model.Rollout](ctx, c, "/rollouts")
}

// Rollout describes one rollout.
func (c *Client) Rollout(ctx context.Context, id int64) (model.RolloutDetail, error) {
	return get[model.RolloutDetail](ctx, c, rolloutPath(id, ""))
}

// PreviewRollout begins a rollout's previews.
func (c *Client) PreviewRollout(ctx context.Context, request model.RolloutRequest) (model.Rollout, error) {
	return post[model.Rollout](ctx, c, "/rollouts", request)
}

// StartRollout deploys a canary and then waves.
func (c *Client) StartRollout(ctx context.Context, id int64, plan model.WavePlan) (model.Rollout, error) {
	return post[model.Rollout](ctx, c, rolloutPath(id, "/start"), plan)
}

// PauseRollout begins no more deployments.
func (c *Client) PauseRollout(ctx context.Context, id int64) (model.Rollout, error) {
	return post[model.Rollout](ctx, c, rolloutPath(id, "/pause"), nil)
}

// ResumeRollout goes on with a paused or stopped rollout.
func (c *Client) ResumeRollout(ctx context.Context, id int64, skipFailed bool) (model.Rollout, error) {
	return post[model.Rollout](ctx, c, rolloutPath(id, "/resume"), model.ResumeRequest{SkipFailed: skipFailed})
}

// CancelRollout ends a rollout.
func (c *Client) CancelRollout(ctx context.Context, id int64) (model.Rollout, error) {
	return post[model.Rollout](ctx, c, rolloutPath(id, "/cancel"), nil)
}

// CreateToken makes an API token.
func (c *Client) CreateToken(ctx context.Context, request model.TokenRequest) (model.Token, error) {
	return post[model.Token](ctx, c, "/tokens", request)
}

// Tokens lists the caller's tokens, and for an administrator everyone's.
func (c *Client) Tokens(ctx context.Context) ([]model.Token, error) {
	return items[model.Token](ctx, c, "/tokens")
}

// RevokeToken ends a token, and those that were made with it.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, "/tokens"+segment(id), nil)
	return err
}

// Audit gives a page of the audit log, newest first.
func (c *Client) Audit(ctx context.Context, query model.AuditQuery) (model.Page[model.AuditEntry], error) {
	return get[model.Page[model.AuditEntry]](ctx, c, "/audit"+encodeQuery(query))
}
