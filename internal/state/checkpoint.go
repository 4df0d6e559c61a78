package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"gocloud.dev/blob"
)

const stacksFolder = ".pulumi/stacks/"

// writeAttempts rides out a short outage: a checkpoint that is given up on forgets a real resource.
const writeAttempts = 10

// checkpoints writes one stack's checkpoint, history and backups in Pulumi's layout.
// The stack must be locked. It is a backend.SnapshotPersister.
type checkpoints struct {
	// ctx is held because Save is given none.
	ctx       context.Context
	bucket    *blob.Bucket
	name      Name
	marshaler encoding.Marshaler
	extension string

	// current is the content of the newest checkpoint, found under currentKey.
	current    []byte
	currentKey string
}

func openCheckpoints(ctx context.Context, bucket *blob.Bucket, name Name) (*checkpoints, error) {
	compression := encoding.CompressionNone
	switch {
	case env.DIYBackendZstd.Value():
		compression = encoding.CompressionZstd
	case env.DIYBackendGzip.Value():
		compression = encoding.CompressionGzip
	}
	c := &checkpoints{
		ctx:       context.WithoutCancel(ctx),
		bucket:    bucket,
		name:      name,
		marshaler: encoding.Compress(compactJSON{}, compression),
		extension: ".json" + compression.Ext(),
	}
	return c, c.readCurrent()
}

func (c *checkpoints) base() string { return stacksFolder + c.name.String() }

// readCurrent takes the newest of the plain and compressed files, as Pulumi does.
func (c *checkpoints) readCurrent() error {
	plain := c.base() + ".json"
	objects, err := list(c.ctx, c.bucket, plain)
	if err != nil {
		return err
	}
	var newest time.Time
	for _, object := range objects {
		switch object.Key {
		case plain, plain + encoding.GZIPExt, plain + encoding.ZSTDExt:
			if !object.ModTime.Before(newest) {
				c.currentKey, newest = object.Key, object.ModTime
			}
		}
	}
	if c.currentKey != "" {
		c.current, err = c.bucket.ReadAll(c.ctx, c.currentKey)
	}
	return err
}

// Save replaces the checkpoint, and keeps the one before it as a .bak file.
func (c *checkpoints) Save(deployment apitype.TypedDeployment) error {
	qualified := tokens.QName(selfManagedOrganization + "/" + c.name.String())
	checkpoint, err := stack.DeploymentV3ToCheckpointWithMarshaler(
		compactJSON{}, qualified, deployment.Deployment, deployment.Version, deployment.Features)
	if err != nil {
		return err
	}
	content, err := c.marshaler.Marshal(checkpoint)
	if err != nil {
		return err
	}
	if c.currentKey != "" {
		// The history holds a copy too, so a failed backup must not stop the checkpoint.
		_ = put(c.ctx, c.bucket, c.currentKey+".bak", c.current)
	}
	key := c.base() + c.extension
	if err := c.write(key, content); err != nil {
		return err
	}
	if c.currentKey != "" && c.currentKey != key {
		// The compression changed. Readers take the newer file even if this one stays.
		_ = c.bucket.Delete(c.ctx, c.currentKey)
	}
	c.current, c.currentKey = content, key
	if env.DIYBackendRetainCheckpoints.Value() {
		return c.write(fmt.Sprintf("%s.%d", key, time.Now().UnixNano()), content)
	}
	return nil
}

// record adds a finished update to the history and the backups.
func (c *checkpoints) record(update backend.UpdateInfo) error {
	content, err := c.marshaler.Marshal(&update)
	if err != nil {
		return err
	}
	now := time.Now().UnixNano()
	entry := fmt.Sprintf(".pulumi/history/%s/%s-%d", c.name, c.name.Stack, now)
	err = errors.Join(c.write(entry+".history"+c.extension, content), c.write(entry+".checkpoint"+c.extension, c.current))
	if err != nil || env.DIYBackendDisableCheckpointBackups.Value() {
		return err
	}
	return c.write(fmt.Sprintf(".pulumi/backups/%s/%s.%d%s", c.name, c.name.Stack, now, c.extension), c.current)
}

func (c *checkpoints) write(key string, content []byte) error {
	attempt := func() (struct{}, error) { return struct{}{}, put(c.ctx, c.bucket, key, content) }
	if _, err := backoff.Retry(c.ctx, attempt, backoff.WithMaxTries(writeAttempts)); err != nil {
		return fmt.Errorf("writing %s: %w", key, err)
	}
	return nil
}

// compactJSON is the encoding of Pulumi's checkpoints.
type compactJSON struct{}

func (compactJSON) Marshal(value any) ([]byte, error)      { return json.Marshal(value) }
func (compactJSON) Unmarshal(data []byte, value any) error { return json.Unmarshal(data, value) }
