package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/providers"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	references "github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// planImport reads an existing resource, and returns the edit that puts it into the state in place of its create.
func (d *deployment) planImport(ctx context.Context, name string, id resource.ID) (resource.URN, stateEdit, error) {
	state, wasCreating, err := d.findCreate(ctx, name)
	if err != nil {
		return "", stateEdit{}, err
	}
	for _, res := range d.stored.Resources {
		if res.Type == state.Type && res.ID == id && res.Provider == state.Provider && !res.External && !res.PendingReplacement {
			return "", stateEdit{}, fmt.Errorf("the state already has the ID %s, as %s: deleting either would delete both", id, res.URN.Name())
		}
	}
	if err := d.readResource(ctx, state, id, wasCreating); err != nil {
		return "", stateEdit{}, fmt.Errorf("importing %s: %w", name, err)
	}
	imported, _, err := stack.SerializeResource(ctx, state, d.manager.Encrypter(), false)
	return state.URN, stateEdit{
		plan:  fmt.Sprintf("take the resource with the ID %s for %s", id, state.URN.Name()),
		done:  fmt.Sprintf("Imported %s (ID %s). Preview the next update to see how it differs from the program.", state.URN.Name(), id),
		apply: func(stored *apitype.DeploymentV3) { insert(stored, imported) },
	}, err
}

// prepareImports opens the stack's key and what its providers need. It finds the creates first, since their preview
// needs the lock on the program's work folder.
func (d *deployment) prepareImports(ctx context.Context) error {
	before, err := d.loadKeyAndHistory(ctx)
	if err == nil && d.manager == nil {
		err = fmt.Errorf("%s has never been updated, so there is no create to import in place of: update it first", d.stack.Name)
	}
	if err != nil {
		return err
	}
	for name := range d.spec.Repairs.Imports {
		if _, _, err := d.findCreate(ctx, name); err != nil {
			return err
		}
	}
	d.config = stackConfig{values: maps.Clone(d.lastConfig)}
	// A provider's credentials may come from the ESC environment.
	if err := d.enterEnvironment(ctx, &d.config, before); err != nil {
		return err
	}
	d.setUpHosts(ctx, &component.MemoryLedger{Given: d.spec.Programs})
	return d.install(ctx)
}

// findCreate returns the resource as its create would have stored it. The create is an interrupted one, or else one
// that a preview shows, such as a create that failed because the resource exists.
func (d *deployment) findCreate(ctx context.Context, name string) (state *pkgresource.State, wasCreating bool, err error) {
	urn, err := pick(name, d.pendingCreates())
	if err != nil && !errors.Is(err, errNoMatch) {
		return nil, false, err
	}
	if wasCreating = err == nil; wasCreating {
		operation, _ := lo.Find(d.stored.PendingOperations, isCreateOf(urn))
		// A checkpoint may list a create that had not begun. That has no provider and no inputs, so it needs the
		// preview.
		if pending := operation.Resource; pending.Provider != "" {
			// A pending replacement inherits the first copy's creation time. Without one, the live resource was created
			// after this create was interrupted.
			if live, has := lo.Find(d.stored.Resources, isLive(urn)); has && pending.Created == nil && live.Created != nil {
				return nil, false, fmt.Errorf("%s was created again after that, with the ID %s: delete the copy that you do not want, "+
					"and discard the create, or else forget %[1]s before you import", name, live.ID)
			}
			state, err = stack.DeserializeResource(pending, d.manager.Decrypter())
			return state, true, err
		}
	}
	if err := d.previewCreates(ctx, name); err != nil {
		return nil, false, err
	}
	creates := lo.Keys(d.lastPreview.creates)
	if urn, err = pick(cmp.Or(string(urn), name), creates); errors.Is(err, errNoMatch) {
		return nil, false, fmt.Errorf("an update of %s would create no resource called %s, so there is none to import%s",
			d.stack.Name, name, strings.Replace(listNames(name, creates), "Its resources are", "It would create", 1))
	} else if err != nil {
		return nil, false, err
	}
	state = d.lastPreview.creates[urn].Copy()
	_, needed := state.GetAllDependencies()
	for _, each := range needed {
		if !slices.ContainsFunc(d.stored.Resources, isLive(each.URN)) {
			return nil, false, fmt.Errorf("%s needs %s, which the state does not have yet: create that first, or import it in a repair of its own", name, each.URN.Name())
		}
	}
	if state.Inputs.ContainsUnknowns() {
		return nil, false, fmt.Errorf("the inputs of %s are not known until other resources have changed: update the stack first", name)
	}
	return state, wasCreating, nil
}

func isLive(urn resource.URN) func(apitype.ResourceV3) bool {
	return func(res apitype.ResourceV3) bool { return res.URN == urn && !res.Delete }
}

// previewCreates runs a hidden preview, once. If no source was given, it uses the one that the stack records.
func (d *deployment) previewCreates(ctx context.Context, name string) error {
	if len(d.lastPreview.parents) > 0 {
		return nil
	}
	spec := d.spec
	spec.Operation, spec.Project, spec.Stack = run.Preview, d.stack.Name.Project, d.stackFlag()
	spec.OrganizationFirst, spec.Report, spec.Options.ClearPendingCreates, spec.Options.ForgetJournals = false, run.Report{}, true, true
	if d.checkout == nil {
		if spec.Source = (&run.Source{Ref: d.stack.Tag(sourceTag)}); spec.Source.Ref == "" {
			return fmt.Errorf("%s is no interrupted create, so importing it needs the program: name its source", name)
		}
	}
	inner := &session{spec: spec, sink: d.sink, home: d.home, maxRunTime: d.maxRunTime, console: d.console}
	var shown strings.Builder
	inner.console.Out, inner.console.Live, inner.console.Events = &shown, false, nil
	previewed := inner.newDeployment()
	if err := errors.Join(previewed.deploy(ctx), inner.close()); err != nil {
		_, _ = fmt.Fprint(d.console.Out, shown.String())
		d.causes = inner.causes
		return fmt.Errorf("%s is no interrupted create, so importing it needs a preview of the program: %w", name, err)
	}
	d.lastPreview = previewed.lastPreview
	return nil
}

// readResource fills in state from the real resource. An interrupted create keeps the inputs that it was given.
func (d *deployment) readResource(ctx context.Context, state *pkgresource.State, id resource.ID, wasCreating bool) error {
	request := plugin.ReadRequest{
		URN: state.URN, Name: state.URN.Name(), Type: state.Type, ID: id, Inputs: resource.FromResourcePropertyMap(state.Inputs),
	}
	if _, isDynamic := state.Inputs["__provider"]; isDynamic {
		// A dynamic provider's code is among the properties.
		request.State = request.Inputs
	}
	var found plugin.ReadResponse
	err := d.withProvider(ctx, state.Provider, func(provider plugin.Provider) (err error) {
		found, err = provider.Read(ctx, request)
		return err
	})
	switch {
	case cannotRead(err):
		d.notef("The provider of %s cannot read resources, so its ID is taken as given.", request.Name)
		found.ID, found.Outputs = id, &request.Inputs
	case err != nil:
		return err
	case found.ID == "" || found.Outputs == nil:
		return fmt.Errorf("its provider finds no %s with the ID %s", state.Type, id)
	}
	for name, value := range lo.FromPtr(found.Inputs).All() {
		// Many resources have their name as their ID. If that name is not the planned one, the user gave the ID of
		// another resource.
		wanted := state.Inputs[resource.PropertyKey(name)]
		if wasCreating && value.IsString() && value.AsString() == string(id) && wanted.IsString() && !strings.EqualFold(wanted.StringValue(), string(id)) {
			return fmt.Errorf("the resource with the ID %s is another one: the interrupted create had the %s %s", id, name, wanted.StringValue())
		}
	}
	given, now := state.Inputs, time.Now().UTC()
	if !wasCreating && found.Inputs != nil {
		state.Inputs = keepSecret(*found.Inputs, given, nil)
	}
	state.ID, state.Outputs, state.Created, state.Modified = found.ID, keepSecret(*found.Outputs, given, state.AdditionalSecretOutputs), &now, &now
	return nil
}

// keepSecret marks as secret the properties that are in named, or that the program gave as secrets.
func keepSecret(read property.Map, given resource.PropertyMap, named []resource.PropertyKey) resource.PropertyMap {
	values := resource.ToResourcePropertyMap(read)
	for key, value := range values {
		if !value.IsSecret() && (given[key].ContainsSecrets() || slices.Contains(named, key)) {
			values[key] = resource.MakeSecret(value)
		}
	}
	return values
}

// withProvider starts the stored provider that text refers to. It stops the provider when use returns, or when ctx
// ends.
func (d *deployment) withProvider(ctx context.Context, text string, use func(plugin.Provider) error) error {
	reference, err := references.ParseReference(text)
	if err != nil {
		return err
	}
	stored, has := lo.Find(d.stored.Resources, func(res apitype.ResourceV3) bool { return res.URN == reference.URN() && res.ID == reference.ID() })
	if !has {
		return errors.New("the state does not have its provider yet: update the stack first")
	}
	state, err := stack.DeserializeResource(stored, d.manager.Decrypter())
	if err != nil {
		return err
	}
	return d.withPlugins(ctx, func(_ *host, plugins *plugin.Context) error {
		ended := make(chan error, 1)
		go func() {
			registry := providers.NewRegistry(plugins, false, nil)
			err := registry.Same(ctx, state, false)
			if provider, _ := registry.GetProvider(reference); err == nil {
				err = use(provider)
			}
			ended <- err
		}()
		select {
		case err := <-ended:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

// insert stores an imported resource as its create would have: a copy that it replaces is left for the next update to delete.
func insert(stored *apitype.DeploymentV3, imported apitype.ResourceV3) {
	if i := slices.IndexFunc(stored.PendingOperations, isCreateOf(imported.URN)); i >= 0 {
		stored.PendingOperations = slices.Delete(stored.PendingOperations, i, i+1)
	}
	switch i := slices.IndexFunc(stored.Resources, isLive(imported.URN)); {
	case i < 0:
		stored.Resources = append(stored.Resources, imported)
	case stored.Resources[i].PendingReplacement || stored.Resources[i].External:
		stored.Resources[i] = imported
	default:
		stored.Resources[i].Delete = true
		stored.Resources = slices.Insert(stored.Resources, i, imported)
	}
}
