package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// deployment is an up, a preview, a refresh or a destroy.
type deployment struct {
	*session
	hosts hostSetup

	unlock func() error
	stored *apitype.DeploymentV3
	config stackConfig
	// lastConfig is the config of the last update.
	lastConfig values
	manager    secrets.Manager
	// newKey is set until a stack that had no secrets manager is stored with one.
	newKey *state.NewKey
	// guard is nil for an operation without bounds.
	guard       *guard
	lastPreview *previewSummary
	// importer belongs to the latest pass. It is nil without Options.Imports.
	importer *importer
	// unanswered has the resources whose provider died during their step.
	unanswered urnSet
}

func (s *session) newDeployment() *deployment {
	return &deployment{session: s, lastPreview: newPreviewSummary()}
}

// deploy carries out the operation. On a self-managed backend, it writes nothing but the lock until the changes are
// approved.
func (d *deployment) deploy(ctx context.Context) error {
	if err := d.openStack(ctx); err != nil {
		return err
	}
	if d.spec.Operation == run.Destroy && !d.stack.Exists() {
		d.notef("There is no stack %s, so nothing to destroy", d.stack.Name)
		if d.spec.Report.Steps && !d.spec.Options.PreviewOnly {
			d.result.Resources = []run.Resource{}
		}
		return nil
	}
	ledger := &component.MemoryLedger{Given: d.spec.Programs}
	defer func() { d.result.Programs = ledger.Used() }()
	d.setUpHosts(ctx, ledger)
	for _, step := range []func(context.Context) error{
		d.lock, d.configure, d.checkUndecided, d.digestProgram, d.install, d.ensureManager, d.preview, d.checkBounds,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if d.previewOnly() {
		return nil
	}
	// From here on, a cancellation must not interrupt a write.
	uncancelled := context.WithoutCancel(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{d.claimStack, d.saveConfig, d.clearPendingCreates} {
		if err := step(uncancelled); err != nil {
			return err
		}
	}
	_, err := d.apply(ctx, passOptions{})
	if err == nil {
		err = d.forgetJournals(uncancelled)
	}
	if err = errors.Join(err, d.readBack(uncancelled)); err != nil {
		d.noteKeptOutputs()
		return errors.Join(err, d.unansweredError())
	}
	if d.spec.Report.Files && d.spec.Operation == run.Up {
		if err := d.exportProject(ctx); err != nil {
			d.warnf("the update succeeded, but its project cannot be given: %v", err)
		}
	}
	if d.spec.Operation == run.Destroy && d.spec.Options.RemoveStack {
		if err := d.unlock(); err != nil {
			return err
		}
		return d.stack.Remove(uncancelled)
	}
	return nil
}

// encryptedOutputs are a stack's outputs, with their secrets encrypted.
func encryptedOutputs(stored *apitype.DeploymentV3) map[string]any {
	root, _ := lo.Find(stored.Resources, func(res apitype.ResourceV3) bool { return res.Type == resource.RootStackType && res.Parent == "" })
	return root.Outputs
}

// storedOutputs are the stack's outputs before the operation.
func (d *deployment) storedOutputs() (resource.PropertyMap, error) {
	return stack.DeserializeProperties(encryptedOutputs(d.stored), d.manager.Decrypter())
}

func (d *deployment) rootConfig() (last program.Config, secrets secrecy.Set) {
	// This cannot fail, since the values were decrypted when they were read.
	last, _ = d.lastConfig.plain()
	return last, append(d.config.values.secrets(), secrecy.OfEnviron(os.Environ())...)
}

func (d *deployment) previewOnly() bool {
	return d.spec.Operation == run.Preview || d.spec.Options.PreviewOnly
}

// locks reports whether the operation takes the stack's lock, which also releases the locks of dead holders.
func (d *deployment) locks() bool {
	switch {
	case d.previewOnly():
		// A self-managed preview needs no lock, since it reads a dead run's journal. On Pulumi Cloud, Lock only cancels
		// a dead run's update.
		return !d.backend.SelfManaged()
	case d.spec.Operation == run.Repair:
		return d.spec.Repairs.Count() > 0 || len(d.spec.Lock.Dead) > 0
	}
	return true
}

func (d *deployment) lock(ctx context.Context) error {
	if !d.locks() {
		return nil
	}
	defer activity.Begin("Locking the stack")()
	release, err := d.stack.Lock(ctx, state.LockRequest{Name: d.spec.Lock.Name, Dead: d.spec.Lock.Dead})
	if err != nil {
		return err
	}
	d.unlock = sync.OnceValue(release)
	d.atClose(d.unlock)
	return d.stack.Reload(ctx)
}

// loadKeyAndHistory opens the stack's key, if it has one, and reads the last update's config, whose secrets are masked
// from then on.
func (d *deployment) loadKeyAndHistory(ctx context.Context) (before stackHistory, err error) {
	if d.manager, err = d.openStoredManager(ctx, d.stored); err != nil {
		return before, err
	}
	if before, err = d.readHistory(ctx); err != nil {
		return before, err
	}
	d.lastConfig = decryptStored(before.config, d.manager)
	d.lastConfig.hide()
	return before, nil
}

func (d *deployment) configure(ctx context.Context) error {
	var err error
	if d.stored, err = d.stack.Deployment(ctx); err != nil {
		return err
	}
	inherit, err := d.checkOwner(ctx, d.stored)
	if err != nil {
		return err
	}
	// The engine refuses to destroy without these hooks, and a server's user has no flag to run the program with.
	if d.spec.Operation == run.Destroy && d.spec.Options.Unattended && slices.ContainsFunc(d.stored.Resources, hasDeleteHooks) {
		if d.spec.Options.RunProgram = true; d.checkout == nil {
			return fmt.Errorf("%s has resources with delete hooks, which are code of its program, so it cannot be destroyed without its source", d.stack.Name)
		}
	}
	if d.checkout == nil && d.runsProgram() {
		return fmt.Errorf("running the program of %s needs its source: name it", d.stack.Name)
	}
	before, err := d.loadKeyAndHistory(ctx)
	if err != nil {
		return err
	}
	if !inherit || (d.spec.Isolation.NoKeptConfig && d.runsProgram()) {
		// Drop the kept config, so that one program does not get another's secrets.
		before.kept, before.saved = nil, nil
	}
	if d.result.Revision = before.revision; d.deploysProgram() {
		d.result.Revision = d.checkout.Tree.Revision
	}
	file, err := d.readStackFile(ctx)
	if err != nil {
		return err
	}
	if d.manager == nil {
		key, err := d.chooseKey(ctx, file)
		if err != nil {
			return err
		}
		d.manager, d.newKey = key.Manager, &key
		if d.manager == nil && d.stack.Exists() {
			if d.manager, err = d.stack.ServiceManager(ctx); err != nil {
				return err
			}
		}
	} else if err := d.checkSecretsProvider(d.manager); err != nil {
		return err
	}
	d.config, err = d.resolveConfig(ctx, file, before, d.manager)
	d.config.values.hide()
	return err
}

func hasDeleteHooks(res apitype.ResourceV3) bool {
	return lo.HasKey(res.ResourceHooks, resource.BeforeDelete) || lo.HasKey(res.ResourceHooks, resource.AfterDelete)
}

// ensureManager creates a stack on Pulumi Cloud, which can neither preview nor encrypt for one that does not exist.
func (d *deployment) ensureManager(ctx context.Context) error {
	if d.backend.SelfManaged() || d.stack.Exists() {
		return nil
	}
	err := d.claimStack(context.WithoutCancel(ctx))
	if err == nil && d.manager == nil {
		d.manager, err = d.stack.ServiceManager(ctx)
	}
	return err
}

// claimStack creates the stack if it is new, and tags this source as its owner.
func (d *deployment) claimStack(ctx context.Context) error {
	if d.newKey != nil {
		if err := d.createStack(ctx, *d.newKey); err != nil {
			return err
		}
		d.newKey = nil
	}
	if !d.deploysProgram() {
		return nil
	}
	return d.stack.SetTags(ctx, d.ownerTags())
}

// preview shows the changes, and returns nil if they may go ahead.
func (d *deployment) preview(ctx context.Context) (err error) {
	var done passResult
	switch {
	// Without a program, only the state has resources, so a target that matches nothing is refused without a preview.
	case !d.deploysProgram() && d.checkTargets() != nil:
	case d.previewOnly() || !d.spec.Options.SkipPreview:
		if done, err = d.apply(ctx, passOptions{dryRun: true}); err == nil && d.checkTargets() == nil {
			err = d.checkUnpreviewed()
		}
	// The preview is skipped, but targets and imports still need a hidden one. With bounds, checkBounds does that for
	// imports.
	case d.checkTargets() != nil, d.newImporter() != nil && d.spec.Bounds == nil:
		err = d.previewHidden(ctx)
	}
	if err = cmp.Or(err, d.checkTargets()); err != nil {
		return err
	}
	events := done.events
	if d.previewOnly() || d.spec.Options.Approved {
		return nil
	}
	if d.console.Prompter == nil {
		return errors.New("the changes were not approved: pass --yes")
	}
	options := []string{"no", "yes"}
	if len(events) > 0 && !d.console.Diff {
		options = append(options, "details")
	}
	for {
		answer, err := d.console.Prompter.Choose(ctx, fmt.Sprintf("Do you want to perform this %s?", d.kind()), options...)
		switch {
		case err != nil || answer == "yes":
			return err
		case answer == "no":
			return fmt.Errorf("the %s was declined, and nothing was changed", d.kind())
		}
		shown := d.displayOptions()
		shown.Type, shown.TruncateOutput = display.DisplayDiff, false
		diff, err := display.CreateDiff(events, shown)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintln(d.console.Out, diff)
	}
}
