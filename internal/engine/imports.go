package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// importer carries out Options.Imports in one pass of the engine, by Pulumi's own import option.
// A preview always comes first, and checkImports then narrows each name to its one resource.
type importer struct {
	// ids maps each resource's name or URN to the ID to import.
	ids    map[string]string
	stored []apitype.ResourceV3
	// given has the inputs of each resource that is imported, by its URN.
	given sync.Map
}

func (d *deployment) newImporter() *importer {
	if !d.deploysProgram() || len(d.spec.Options.Imports) == 0 {
		return nil
	}
	return &importer{ids: d.spec.Options.Imports, stored: d.stored.Resources}
}

func isCalled(urn resource.URN, name string) bool {
	return urn.Name() == name || string(urn) == name || secrecy.Mask(string(urn)) == name
}

// idOf is the ID to import a resource from, or "". A resource that is already in the state gets none: the engine would
// delete it if the IDs differed, and would refuse to replace it only after the preview.
func (i *importer) idOf(urn resource.URN) resource.ID {
	for name, id := range i.ids {
		if isCalled(urn, name) && !slices.ContainsFunc(i.stored, isManaged(urn)) {
			return resource.ID(id)
		}
	}
	return ""
}

func isManaged(urn resource.URN) func(apitype.ResourceV3) bool {
	return func(res apitype.ResourceV3) bool { return isLive(urn)(res) && !res.External }
}

func (i *importer) register(urn resource.URN, inputs resource.PropertyMap) resource.ID {
	id := i.idOf(urn)
	if id != "" {
		i.given.Store(urn, inputs)
	}
	return id
}

// importingProvider keeps secret what the program gave as secrets. The engine would store them as the provider reads them.
type importingProvider struct {
	plugin.Provider
	importer *importer
}

func (p importingProvider) Read(ctx context.Context, request plugin.ReadRequest) (plugin.ReadResponse, error) {
	found, err := p.Provider.Read(ctx, request)
	if given, isImported := p.importer.given.Load(request.URN); isImported && found.Inputs != nil && found.Outputs != nil {
		found.Inputs = new(resource.FromResourcePropertyMap(keepSecret(*found.Inputs, given.(resource.PropertyMap), nil)))
		found.Outputs = new(resource.FromResourcePropertyMap(keepSecret(*found.Outputs, given.(resource.PropertyMap), nil)))
	}
	return found, err
}

// checkImports checks the imports against a successful preview, and replaces each name by its resource's URN.
func (d *deployment) checkImports(ctx context.Context) error {
	narrowed := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(d.spec.Options.Imports)) {
		id := d.spec.Options.Imports[name]
		urn, err := d.pickImport(name)
		switch {
		case errors.Is(err, errNoMatch):
			return fmt.Errorf("the program has no resource called %s to import%s", name, listNames(name, lo.Keys(d.lastPreview.declared)))
		case err != nil:
			return err
		case id == "":
			return fmt.Errorf("the import of %s has no ID", name)
		case narrowed[string(urn)] != "":
			return fmt.Errorf("%s is named twice among the imports", urn.Name())
		}
		if err := d.checkImport(ctx, urn, resource.ID(id)); err != nil {
			return err
		}
		narrowed[string(urn)] = id
	}
	d.spec.Options.Imports = narrowed
	return nil
}

func (d *deployment) pickImport(name string) (resource.URN, error) {
	return pick(name, lo.Filter(lo.Keys(d.lastPreview.declared), func(urn resource.URN, _ int) bool { return isCalled(urn, name) }))
}

// findAmbiguousImport looks for the cause of a failed preview in an import whose name fits two resources. The wrong one
// may have failed before the other was registered, so it previews again without imports.
func (d *deployment) findAmbiguousImport(ctx context.Context) error {
	if ctx.Err() != nil || !lo.SomeBy(lo.Values(d.lastPreview.imports), func(each *previewedImport) bool { return each.id == "" }) {
		return nil
	}
	imports, causes, result := d.spec.Options.Imports, d.causes, d.result
	d.spec.Options.Imports, d.causes = nil, nil
	_ = d.previewHidden(ctx)
	d.spec.Options.Imports, d.causes, d.result = imports, causes, result
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		if _, err := d.pickImport(name); err != nil && !errors.Is(err, errNoMatch) {
			d.causes = nil
			return err
		}
	}
	return nil
}

func (d *deployment) checkImport(ctx context.Context, urn resource.URN, id resource.ID) error {
	if stored, has := lo.Find(d.stored.Resources, isManaged(urn)); has {
		return d.checkSameResource(ctx, stored, id)
	}
	imported := d.lastPreview.imports[urn]
	if imported == nil {
		return nil
	}
	if len(imported.conflicts) > 0 {
		return fmt.Errorf("%s cannot be imported, since the program would then replace it: its %s must be as in the resource with the ID %s",
			urn.Name(), strings.Join(lo.Uniq(imported.conflicts), " and "), id)
	}
	isSame := func(other resource.URN, otherID resource.ID, provider string) bool {
		// The same ID under another provider may be another resource, such as a database of the same name on another
		// server. It still counts if that resource is being removed, since it may be this one moving to a new provider.
		return other != urn && other.Type() == urn.Type() && (otherID == id || otherID == imported.id) &&
			(providerOf(provider) == providerOf(imported.provider) || d.lastPreview.removals[other] != "")
	}
	for _, res := range d.stored.Resources {
		if !res.External && isSame(res.URN, res.ID, res.Provider) {
			return fmt.Errorf("the state already has the ID %s, as %s: deleting either would delete both", id, res.URN.Name())
		}
	}
	for other, otherImport := range d.lastPreview.imports {
		if isSame(other, otherImport.id, otherImport.provider) {
			return fmt.Errorf("%s and %s would both be imported from the ID %s: deleting either would delete both", urn.Name(), other.Name(), id)
		}
	}
	return nil
}

// checkSameResource accepts an import that has already been done. It may have to ask the provider, since some store an
// ID other than the one that they import from.
func (d *deployment) checkSameResource(ctx context.Context, stored apitype.ResourceV3, id resource.ID) error {
	if stored.ID == id || stored.ImportID == id {
		return nil
	}
	var found plugin.ReadResponse
	err := d.withProvider(ctx, stored.Provider, func(provider plugin.Provider) (err error) {
		found, err = provider.Read(ctx, plugin.ReadRequest{URN: stored.URN, Name: stored.URN.Name(), Type: stored.Type, ID: id})
		return err
	})
	if err == nil && found.ID == stored.ID {
		return nil
	}
	return errors.Join(fmt.Errorf("the state already has %s, with the ID %s, so it cannot be imported from the ID %s", stored.URN.Name(), stored.ID, id), err)
}

// providerOf drops the ID from a reference to a provider, since a preview may not know it.
func providerOf(text string) resource.URN {
	reference, _ := providers.ParseReference(text)
	return reference.URN()
}
