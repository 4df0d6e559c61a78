package portal

import (
	"cmp"
	"context"
	"path"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// checkMayExport requires the right to reveal, since an export has the stack's passphrase.
// If the passphrase also decrypts a secret of the catalog's, only administrators may export.
func checkMayExport(caller *auth.Caller, instance *store.Instance) error {
	if err := caller.Require(catalog.Reveal, instance.Team); err != nil || caller.Admin || !instance.HoldsCredentials {
		return err
	}
	return model.Forbidden("The stack of %s holds a secret that the catalog fixes, so only an administrator may export it.", instance.Name)
}

// Export queues a run that writes an instance as a Pulumi project.
// It uses the deployed revision or, for a failed instance, the last one applied. Exported returns the result.
func (p *Portal) Export(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	return p.queueStackOperation(ctx, caller, name, checkMayExport, model.KindExport, "Export")
}

// Exported gives what an export run made, and records who took it.
func (p *Portal) Exported(ctx context.Context, caller *auth.Caller, runID int64) (export model.Export, err error) {
	err = p.updateRun(ctx, caller, runID, func(t *InstanceTx, r *store.Run) error {
		i := t.instance
		if err := checkMayExport(caller, i); err != nil {
			return err
		}
		report, err := t.tx.ReportOf(ctx, runID)
		if err != nil {
			return err
		}
		if len(report.Files) == 0 || i.DestroyedAt != 0 {
			return model.Conflict("Run %d holds no exported project. One is kept for a day after an export succeeds; export %s again.", runID, i.Name)
		}
		export.Stack, export.Backend = i.Stack, secrecy.Strip(cmp.Or(i.Backend, p.options.Backend))
		if i.UnfinishedRun < r.ID {
			export.UnfinishedRun = i.UnfinishedRun
		}
		if i.Organization != "" {
			export.Stack = path.Join(i.Organization, i.Project, i.Stack)
		}
		if err := p.open(i, sealedFiles, report.Files, &export.Project); err != nil {
			return err
		}
		if err := p.open(i, sealedPassphrase, i.Passphrase, &export.Passphrase); err != nil {
			return err
		}
		return t.audit(caller, "exported", r.ID, "the project and the stack's passphrase")
	})
	if err != nil {
		return model.Export{}, err
	}
	return export, nil
}
