package state

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/deploytest"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

const (
	thingType    = "fake:index:Thing"
	groupType    = "fake:index:Group"
	providerType = "pulumi:providers:fake"
)

// declared is one resource of a random program. It refers to earlier ones by their keys.
type declared struct {
	key                             int
	kind                            tokens.Type
	name                            string
	parent, provider, deletedWith   int
	dependsOn                       []int
	value, shape                    int
	secret, deleteFirst, retain     bool
	read, imported, refreshesItself bool
	// was is the URN of the last run, which becomes an alias.
	was resource.URN
}

// randomProgram is a program that changes between runs, and the cloud that it runs against.
type randomProgram struct {
	resources   []*declared
	keys        int
	deletesFail bool

	mu     sync.Mutex
	random *rand.Rand
	ids    int
}

func (p *randomProgram) oneIn(n int) bool { return p.intN(n) == 0 }

func (p *randomProgram) intN(n int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.random.IntN(n)
}

// pick returns the key of a resource before position, or 0.
func (p *randomProgram) pick(position int, providers bool) int {
	candidates := slices.DeleteFunc(slices.Clone(p.resources[:position]), func(d *declared) bool { return (d.kind == providerType) != providers })
	if len(candidates) == 0 || p.oneIn(2) {
		return 0
	}
	return candidates[p.intN(len(candidates))].key
}

func (p *randomProgram) insert() {
	p.keys++
	at := p.intN(len(p.resources) + 1)
	d := &declared{
		key: p.keys, name: fmt.Sprint("r", p.keys), kind: []tokens.Type{groupType, providerType, thingType}[min(p.intN(7), 2)],
		secret: p.oneIn(3), deleteFirst: p.oneIn(3), retain: p.oneIn(8),
	}
	if d.kind == thingType {
		d.read, d.imported, d.refreshesItself = p.oneIn(8), p.oneIn(8), p.oneIn(12)
	}
	p.resources = slices.Insert(p.resources, at, d)
	p.rewire(at)
}

func (p *randomProgram) rewire(at int) {
	d := p.resources[at]
	d.parent, d.dependsOn, d.deletedWith = p.pick(at, false), []int{p.pick(at, false), p.pick(at, false)}, 0
	if d.kind == thingType {
		if d.provider = p.pick(at, true); p.oneIn(5) {
			d.deletedWith = p.pick(at, false)
		}
	}
}

func (p *randomProgram) edit() {
	if len(p.resources) == 0 || p.oneIn(5) {
		p.insert()
		return
	}
	at := p.intN(len(p.resources))
	switch d := p.resources[at]; p.intN(7) {
	case 0:
		p.resources = slices.Delete(p.resources, at, at+1)
	case 1:
		d.value++
	case 2, 3:
		d.shape++
	case 4:
		d.name += "x"
	case 5:
		p.rewire(at)
	case 6:
		d.read, d.imported = d.kind == thingType && p.oneIn(3), d.kind == thingType && p.oneIn(3)
	}
}

func (p *randomProgram) run(_ plugin.RunInfo, monitor *deploytest.ResourceMonitor) error {
	root, err := monitor.RegisterResource(resource.RootStackType, "app-dev", false)
	if err != nil {
		return err
	}
	made := map[int]*deploytest.RegisterResourceResponse{}
	for _, d := range p.resources {
		response, err := d.register(monitor, root.URN, made)
		if err != nil {
			return err
		}
		if response.Result == pulumirpc.Result_SUCCESS {
			made[d.key], d.was = response, response.URN
		}
	}
	return monitor.RegisterResourceOutputs(root.URN, property.NewMap(map[string]property.Value{"count": property.New(float64(len(made))).WithSecret(true)}))
}

func (d *declared) register(
	monitor *deploytest.ResourceMonitor, root resource.URN, made map[int]*deploytest.RegisterResourceResponse,
) (*deploytest.RegisterResourceResponse, error) {
	options := deploytest.ResourceOptions{
		Parent: root, DeleteBeforeReplace: &d.deleteFirst, RetainOnDelete: &d.retain, SupportsResultReporting: true,
		Inputs: property.NewMap(map[string]property.Value{
			"value": property.New(fmt.Sprint(d.value)).WithSecret(d.secret), "shape": property.New(fmt.Sprint(d.shape)),
			"refreshes": property.New(d.refreshesItself),
		}),
	}
	if parent := made[d.parent]; parent != nil {
		options.Parent = parent.URN
	}
	if provider := made[d.provider]; provider != nil && provider.ID != "" {
		options.Provider = fmt.Sprintf("%s::%s", provider.URN, provider.ID)
	}
	if other := made[d.deletedWith]; other != nil {
		options.DeletedWith = other.URN
	}
	for _, key := range d.dependsOn {
		if other := made[key]; other != nil {
			options.Dependencies = append(options.Dependencies, other.URN)
			options.PropertyDeps = map[resource.PropertyKey][]resource.URN{"shape": {other.URN}}
		}
	}
	if d.was != "" {
		options.AliasURNs = []resource.URN{d.was}
	}
	outside := resource.ID(fmt.Sprint("outside-", d.key, "-", d.shape))
	if d.read {
		urn, _, err := monitor.ReadResource(d.kind, d.name, outside, options.Parent, options.Inputs, options.Provider, "", "", nil, "", "")
		return &deploytest.RegisterResourceResponse{URN: urn, ID: outside}, err
	}
	if d.imported {
		options.ImportID = outside
	}
	response, err := monitor.RegisterResource(d.kind, d.name, d.kind != groupType, options)
	if err == nil && d.kind == groupType && response.Result == pulumirpc.Result_SUCCESS {
		err = monitor.RegisterResourceOutputs(response.URN, options.Inputs)
	}
	return response, err
}

func diff(before, after property.Map) plugin.DiffResult {
	switch {
	case before.Get("shape").IsString() && !before.Get("shape").Equals(after.Get("shape")):
		return plugin.DiffResult{Changes: plugin.DiffSome, ReplaceKeys: []resource.PropertyKey{"shape"}}
	case !before.Get("value").Equals(after.Get("value")):
		return plugin.DiffResult{Changes: plugin.DiffSome}
	}
	return plugin.DiffResult{Changes: plugin.DiffNone}
}

// luck makes some calls fail, and some of those only in part.
func (p *randomProgram) luck() (resource.Status, error) {
	switch p.intN(30) {
	case 0:
		return resource.StatusOK, errors.New("bad luck")
	case 1:
		return resource.StatusPartialFailure, &plugin.InitError{Reasons: []string{"half done"}}
	}
	return resource.StatusOK, nil
}

func (p *randomProgram) provider() *deploytest.ProviderLoader {
	refreshes := func(inputs property.Map) bool { return inputs.Get("refreshes").Equals(property.New(true)) }
	return deploytest.NewProviderLoader("fake", semver.MustParse("1.0.0"), func() (plugin.Provider, error) {
		return &deploytest.Provider{
			DiffConfigF: func(_ context.Context, request plugin.DiffConfigRequest) (plugin.DiffResult, error) {
				return diff(request.OldInputs, request.NewInputs), nil
			},
			DiffF: func(_ context.Context, request plugin.DiffRequest) (plugin.DiffResult, error) {
				return diff(request.OldInputs, request.NewInputs), nil
			},
			CreateF: func(_ context.Context, request plugin.CreateRequest) (plugin.CreateResponse, error) {
				status, err := p.luck()
				p.ids++
				return plugin.CreateResponse{
					ID: resource.ID(fmt.Sprint("id-", p.ids)), Properties: request.Properties, Status: status, RefreshBeforeUpdate: refreshes(request.Properties),
				}, err
			},
			UpdateF: func(_ context.Context, request plugin.UpdateRequest) (plugin.UpdateResponse, error) {
				status, err := p.luck()
				return plugin.UpdateResponse{Properties: request.NewInputs, Status: status}, err
			},
			DeleteF: func(context.Context, plugin.DeleteRequest) (plugin.DeleteResponse, error) {
				if _, err := p.luck(); p.deletesFail {
					return plugin.DeleteResponse{}, err
				}
				return plugin.DeleteResponse{}, nil
			},
			ReadF: func(_ context.Context, request plugin.ReadRequest) (plugin.ReadResponse, error) {
				if !strings.HasPrefix(string(request.ID), "outside") && p.oneIn(6) {
					return plugin.ReadResponse{}, nil
				}
				outputs := request.State.Set("drift", property.New(float64(p.intN(2))))
				return plugin.ReadResponse{ReadResult: plugin.ReadResult{ID: request.ID, Inputs: &request.Inputs, Outputs: &outputs}}, nil
			},
		}, nil
	}, deploytest.WithoutGrpc)
}
