package state

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// checkpoints holds one stack's checkpoint, history and backups in Pulumi's layout.
// The stack must be locked for any write. It is a backend.SnapshotPersister.
type checkpoints struct {
	// ctx is held because Save is given none.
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

// readCurrent takes the newest of the plain and compressed files, as Pulumi does.
func (c *checkpoints) readCurrent() error {
	plain := c.base() + ".json"
	objects, err := c.store.listFiles(c.ctx, plain)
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
		c.current, err = c.store.bucket.ReadAll(c.ctx, c.currentKey)
	}
	return err
}

// digest tells one checkpoint from another.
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
	// This is apitype.VersionedCheckpoint, which would have the deployment encoded and then scanned again.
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

// saveWithCopy makes the .bak file the same as the checkpoint. An older one would lack resources, so it would be unsafe to restore.
func (c *checkpoints) saveWithCopy(content []byte) error {
	if err := c.saveEncoded(content); err != nil {
		return err
	}
	if c.store.put(c.ctx, c.name, c.currentKey+copySuffix, content) != nil {
		// The history holds a copy too.
		_ = c.store.remove(c.ctx, c.currentKey+copySuffix)
	}
	return nil
}

// saveEncoded alone serves a running update, whose journal leads from the .bak file to the present state.
func (c *checkpoints) saveEncoded(content []byte) error {
	key := c.base() + c.extension
	if err := c.write(key, content); err != nil {
		return err
	}
	if c.currentKey != "" && c.currentKey != key {
		// The compression changed. Readers take the newer file even if this one stays.
		_ = c.store.remove(c.ctx, c.currentKey)
	}
	c.current, c.currentKey = content, key
	if env.DIYBackendRetainCheckpoints.Value() {
		return c.write(fmt.Sprintf("%s.%d", key, time.Now().UnixNano()), content)
	}
	return nil
}

// record adds an update that has ended to the history and the backups.
func (c *checkpoints) record(update backend.UpdateInfo) error {
	content, err := c.marshaler.Marshal(&update)
	if err != nil {
		return err
	}
	now := time.Now().UnixNano()
	entry := fmt.Sprintf("%s%s/%s-%d", historyFolder, c.name, c.name.Stack, now)
	err = errors.Join(c.write(entry+".checkpoint"+c.extension, c.current), c.write(entry+".history"+c.extension, content))
	if err != nil || env.DIYBackendDisableCheckpointBackups.Value() {
		return err
	}
	return c.write(fmt.Sprintf("%s%s/%s.%d%s", backupsFolder, c.name, c.name.Stack, now, c.extension), c.current)
}

// newestEntry gives the name of the history's last entry, or "". Names sort by time.
func (c *checkpoints) newestEntry() (newest string, err error) {
	folder := historyFolder + c.name.String() + "/"
	keys, err := c.store.keys(c.ctx, folder)
	for _, key := range keys {
		if name, _, isEntry := strings.Cut(strings.TrimPrefix(key, folder), ".history."); isEntry {
			newest = max(newest, name)
		}
	}
	return newest, err
}

func (c *checkpoints) write(key string, content []byte) error {
	return c.store.write(c.ctx, c.name, key, content)
}

// compactJSON is the encoding of Pulumi's checkpoints.
type compactJSON struct{}

func (compactJSON) Marshal(value any) ([]byte, error)      { return json.Marshal(value) }
func (compactJSON) Unmarshal(data []byte, value any) error { return json.Unmarshal(data, value) }
