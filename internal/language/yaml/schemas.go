package yaml

import (
	"context"
	"io"
	"sync"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// schemaCache lets the programs that are running share the schemas that they load: a provider's can be tens of megabytes.
type schemaCache struct {
	mu        sync.Mutex
	byAddress map[string]*schemaSource
}

// schemaSource is one engine's loader.
type schemaSource struct {
	client interface {
		schema.ReferenceLoader
		io.Closer
	}
	shared pulumiyaml.PackageLoader
	users  int
}

func (s *schemaSource) newCache() pulumiyaml.PackageLoader {
	return pulumiyaml.NewPackageLoaderFromSchemaLoader(schema.NewCachedLoader(s.client))
}

// open returns a loader that must be closed.
func (c *schemaCache) open(address string) (pulumiyaml.PackageLoader, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	source := c.byAddress[address]
	if source == nil {
		client, err := schema.NewLoaderClient(address)
		if err != nil {
			return nil, err
		}
		source = &schemaSource{client: client}
		source.shared = source.newCache()
		if c.byAddress == nil {
			c.byAddress = map[string]*schemaSource{}
		}
		c.byAddress[address] = source
	}
	source.users++
	return programSchemas{shared: source.shared, own: source.newCache(), release: sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if source.users--; source.users == 0 {
			delete(c.byAddress, address)
			_ = source.client.Close()
		}
	})}, nil
}

// programSchemas is one program's loader.
type programSchemas struct {
	shared, own pulumiyaml.PackageLoader
	release     func()
}

// LoadPackage does not share a parameterized package, since two programs may mean different ones by one name.
func (p programSchemas) LoadPackage(ctx context.Context, descriptor *schema.PackageDescriptor) (pulumiyaml.Package, error) {
	if descriptor.Parameterization != nil {
		return p.own.LoadPackage(ctx, descriptor)
	}
	return p.shared.LoadPackage(ctx, descriptor)
}

func (p programSchemas) Close() { p.release() }
