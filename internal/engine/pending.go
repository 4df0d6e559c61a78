package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	"github.com/samber/lo"
	"google.golang.org/grpc/codes"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// urnSet is safe for concurrent use.
type urnSet struct{ urns sync.Map }

func (s *urnSet) has(urn resource.URN) bool {
	_, has := s.urns.Load(urn)
	return has
}

// unansweredTracker records the steps that a provider never answered. The engine would record them as having done
// nothing.
type unansweredTracker struct {
	plugin.Provider
	unanswered *urnSet
}

func (p unansweredTracker) note(urn resource.URN, isPreview bool, err error) {
	failure, is := errors.AsType[*rpcerror.Error](err)
	if is && !isPreview && slices.Contains([]codes.Code{codes.Unavailable, codes.Canceled, codes.DeadlineExceeded}, failure.Code()) {
		p.unanswered.urns.Store(urn, true)
	}
}

func (p unansweredTracker) Create(ctx context.Context, request plugin.CreateRequest) (plugin.CreateResponse, error) {
	response, err := p.Provider.Create(ctx, request)
	p.note(request.URN, request.Preview, err)
	return response, err
}

func (p unansweredTracker) Update(ctx context.Context, request plugin.UpdateRequest) (plugin.UpdateResponse, error) {
	response, err := p.Provider.Update(ctx, request)
	p.note(request.URN, request.Preview, err)
	return response, err
}

func (p unansweredTracker) Delete(ctx context.Context, request plugin.DeleteRequest) (plugin.DeleteResponse, error) {
	response, err := p.Provider.Delete(ctx, request)
	p.note(request.URN, false, err)
	return response, err
}

var errNoAnswer = errors.New("gave no answer, so that step may have taken effect, and it stays pending")

// unansweredError names the steps whose provider died, or is nil.
func (d *deployment) unansweredError() error {
	var names []string
	for urn := range d.unanswered.urns.Range {
		names = append(names, urn.(resource.URN).Name())
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return fmt.Errorf("the provider of %s %w", strings.Join(names, ", "), errNoAnswer)
}

// undecided lists the pending creates and doubtful journals that a person must decide on. It needs no key.
func (d *deployment) undecided(stored *apitype.DeploymentV3) run.Undecided {
	found := run.Undecided{Creates: []run.PendingCreate{}, Journals: append([]run.Journal{}, d.stack.DoubtfulJournals()...)}
	parents := parentsOf(stored)
	for _, operation := range stored.PendingOperations {
		if res := operation.Resource; state.NeedsDecision(operation) {
			parents[res.URN] = res.Parent
			found.Creates = append(found.Creates, run.PendingCreate{
				Resource: parents.describe(res.URN, ""), Inputs: shownProperties(res.Inputs, roomForProperties),
			})
		}
	}
	return found
}

// nullDecrypter reads every secret as null.
type nullDecrypter struct{}

func (nullDecrypter) DecryptValue(context.Context, string) (string, error) { return "null", nil }

func (nullDecrypter) BatchDecrypt(_ context.Context, ciphertexts []string) ([]string, error) {
	return slices.Repeat([]string{"null"}, len(ciphertexts)), nil
}

// checkUndecided stops an update or a destroy that could make a second copy of a resource, or forget one.
func (d *deployment) checkUndecided(ctx context.Context) error {
	found := d.undecided(d.stored)
	if found.Count() == 0 {
		return nil
	}
	if err := d.stack.CheckIdle(ctx, d.spec.Lock.Dead); err != nil && d.previewOnly() {
		return nil
	} else if err != nil {
		return err
	}
	if d.spec.Options.ClearPendingCreates {
		found.Creates = nil
	}
	if d.spec.Options.ForgetJournals {
		found.Journals = nil
	}
	if found.Count() == 0 {
		return nil
	}
	var lines []string
	if len(found.Creates) > 0 {
		names := lo.Map(found.Creates, func(create run.PendingCreate, _ int) string { return create.Name + " (" + create.Type + ")" })
		lines = append(lines, fmt.Sprintf("an earlier run stopped while creating %s, which may exist outside the state of %s.", suggest.Some(names, 10), d.stack.Name))
	}
	for _, journal := range found.Journals {
		lines = append(lines, journal.Problem+".")
	}
	advice := fmt.Sprintf("No update or destroy runs until that is decided: `stackyard repair -s %s` says how.", d.stackFlag())
	if d.spec.Options.Unattended {
		advice = "No update or destroy runs until an administrator has looked for those resources and repaired the state."
	}
	text := strings.Join(append(lines, advice), "\n")
	// A preview only warns, unless it makes a plan, which would promise an update that cannot run.
	if d.spec.Operation == run.Refresh || (d.previewOnly() && !d.spec.Report.Plan) {
		d.warnf("%s", text)
		return nil
	}
	d.result.Undecided = found
	d.refusal.Store(new(run.RefusedUndecided))
	return errors.New(text)
}

// warnOfJournals warns of doubtful journals, in the operations that only read the state and need not stop for them.
func (s *session) warnOfJournals() {
	for _, journal := range s.stack.DoubtfulJournals() {
		s.warnf("%s", journal.Problem)
	}
}

// stackFlag names the stack as -s takes it with no source.
func (s *session) stackFlag() string {
	if name := s.stack.Name; !s.backend.SelfManaged() {
		return name.Organization + "/" + name.String()
	}
	return s.stack.Name.String()
}

// clearPendingCreates drops the pending creates that need no decision, or that the user has cleared. The engine would
// keep them for ever.
func (d *deployment) clearPendingCreates(ctx context.Context) error {
	isSettled := func(operation apitype.OperationV2) bool {
		return operation.Type == apitype.OperationTypeCreating && (d.spec.Options.ClearPendingCreates || !state.NeedsDecision(operation))
	}
	if !slices.ContainsFunc(d.stored.PendingOperations, isSettled) {
		return nil
	}
	return d.stack.Edit(ctx, func(stored *apitype.DeploymentV3) error {
		stored.PendingOperations = slices.DeleteFunc(stored.PendingOperations, isSettled)
		return nil
	})
}

func (d *deployment) forgetJournals(ctx context.Context) error {
	if d.spec.Options.ForgetJournals {
		for _, journal := range d.stack.DoubtfulJournals() {
			if err := d.stack.ForgetJournal(ctx, journal.ID); err != nil {
				return err
			}
			d.notef("Deleted the journal %s", journal.ID)
		}
	}
	return nil
}
