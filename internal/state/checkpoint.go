package state

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"gocloud.dev/blob"
)

// checkpoints holds one stack's checkpoint, history and backups in Pulumi's layout.
// The stack must be locked for any write. It is a backend.SnapshotPersister.
type checkpoints struct {
	// ctx is a field because SnapshotPersister's Save takes no context.
	ctx       context.Context
	store     *store
	name      Name
	marshaler encoding.Marshaler
	extension string

	// current is the content of the newest checkpoint, found under currentKey.
	current    []byte
	currentKey string
}

func openCheckpoints(ctx context.Context, store *store, name Name) (*checkpoints, error) {
	compression := encoding.CompressionNone
	switch {
	case env.DIYBackendZstd.Value():
		compression = encoding.CompressionZstd
	case env.DIYBackendGzip.Value():
		compression = encoding.CompressionGzip
	}
	c := &checkpoints{
		ctx:       context.WithoutCancel(ctx),
		store:     store,
		name:      name,
		marshaler: encoding.Compress(compactJSON{}, compression),
		extension: ".json" + compression.Ext(),
	}
	return c, c.readCurrent()
}

func (c *checkpoints) base() string { return stacksFolder + c.name.String() }

// findCheckpoint takes the newest of the plain and compressed files, as Pulumi does. It gives nil if there is none.
func (s *store) findCheckpoint(ctx context.Context, name Name) (newest *blob.ListObject, err error) {
	plain := stacksFolder + name.String() + ".json"
	objects, err := s.listFiles(ctx, plain)
	for _, object := range objects {
		switch object.Key {
		case plain, plain + encoding.GZIPExt, plain + encoding.ZSTDExt:
			if newest == nil || !object.ModTime.Before(newest.ModTime) {
				newest = object
			}
		}
	}
	return newest, err
}

func (c *checkpoints) readCurrent() error {
	found, err := c.store.findCheckpoint(c.ctx, c.name)
	if err == nil && found != nil {
		c.currentKey = found.Key
		c.current, err = c.store.bucket.ReadAll(c.ctx, c.currentKey)
	}
	return err
}

// digest identifies content, such as a checkpoint, by its hash.
func digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// decode returns the current checkpoint's deployment, which is empty if there is none.
func (c *checkpoints) decode() (apitype.TypedDeployment, error) {
	stored := apitype.TypedDeployment{Deployment: &apitype.DeploymentV3{}, Version: apitype.DeploymentSchemaVersionCurrent}
	if c.currentKey == "" {
		return stored, nil
	}
	checkpoint, version, features, err := stack.UnmarshalVersionedCheckpointToLatestCheckpoint(
		encoding.Compress(compactJSON{}, encoding.DetectCompression(c.current)), c.current)
	if err != nil {
		return stored, err
	}
	return apitype.TypedDeployment{Deployment: cmp.Or(checkpoint.Latest, stored.Deployment), Version: version, Features: features}, nil
}

func (c *checkpoints) encode(deployment apitype.TypedDeployment) ([]byte, error) {
	// The fields are those of apitype.VersionedCheckpoint, whose json.RawMessage would cost a second pass over the
	// deployment.
	return c.marshaler.Marshal(struct {
		Version    int                  `json:"version"`
		Features   []string             `json:"features,omitempty"`
		Checkpoint apitype.CheckpointV3 `json:"checkpoint"`
	}{deployment.Version, deployment.Features, apitype.CheckpointV3{
		Stack: tokens.QName(selfManagedOrganization + "/" + c.name.String()), Latest: deployment.Deployment,
	}})
}

// Save replaces the checkpoint.
func (c *checkpoints) Save(deployment apitype.TypedDeployment) error {
	content, err := c.encode(deployment)
	if err != nil {
		return err
	}
	return c.saveWithCopy(content)
}

// saveWithCopy writes the checkpoint and an identical .bak file. A .bak file that cannot be written is removed, since
// an older one would lack resources and be unsafe to restore.
func (c *checkpoints) saveWithCopy(content []byte) error {
	if err := c.saveEncoded(content); err != nil {
		return err
	}
	if c.store.put(c.ctx, c.name, c.currentKey+copySuffix, content) != nil {
		// The failure is not reported, since the history holds a copy too.
		_ = c.store.remove(c.ctx, c.currentKey+copySuffix)
	}
	return nil
}

// saveEncoded writes the checkpoint but not the .bak file. That is enough during an update, whose journal holds every
// step since the .bak file was written.
func (c *checkpoints) saveEncoded(content []byte) error {
	key := c.base() + c.extension
	if err := c.write(key, content); err != nil {
		return err
	}
	if c.currentKey != "" && c.currentKey != key {
		// The compression changed. The removal may fail, since readers take the newer file.
		_ = c.store.remove(c.ctx, c.currentKey)
	}
	c.current, c.currentKey = content, key
	if env.DIYBackendRetainCheckpoints.Value() {
		return c.write(fmt.Sprintf("%s.%d", key, time.Now().UnixNano()), content)
	}
	return nil
}

func (c *checkpoints) write(key string, content []byte) error {
	return c.store.write(c.ctx, c.name, key, content)
}

// compactJSON is the encoding of Pulumi's checkpoints.
type compactJSON struct{}

func (compactJSON) Marshal(value any) ([]byte, error)      { return json.Marshal(value) }
func (compactJSON) Unmarshal(data []byte, value any) error { return json.Unmarshal(data, value) }
