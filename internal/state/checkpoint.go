package state

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"time"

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
	ctx         context.Context
	store       *store
	name        Name
	compression encoding.Compression

	// currentKey is that of the newest checkpoint, or "". currentSize is its size in bytes.
	currentKey  string
	currentSize int64
	// fingerprint is that of the checkpoint when it was opened.
	fingerprint string
	// final is the content that saveWithCopy last wrote, kept for the history. Other content is dropped to save memory.
	final []byte
}

func openCheckpoints(ctx context.Context, store *store, name Name) (*checkpoints, error) {
	compression := encoding.CompressionNone
	switch {
	case env.DIYBackendZstd.Value():
		compression = encoding.CompressionZstd
	case env.DIYBackendGzip.Value():
		compression = encoding.CompressionGzip
	}
	c := &checkpoints{ctx: context.WithoutCancel(ctx), store: store, name: name, compression: compression}
	found, err := store.findCheckpoint(c.ctx, name)
	if found != nil {
		c.currentKey, c.currentSize, c.fingerprint = found.Key, found.Size, fingerprintOf(found)
	}
	return c, err
}

func (c *checkpoints) extension() string { return ".json" + c.compression.Ext() }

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

// fingerprintOf identifies a checkpoint's file without reading it.
func fingerprintOf(file *blob.ListObject) string {
	return fmt.Sprintf("%s %d %d %x", file.Key, file.Size, file.ModTime.UnixNano(), file.MD5)
}

// loadedCheckpoint is a checkpoint that has been read.
type loadedCheckpoint struct {
	fingerprint, digest string
	state               apitype.TypedDeployment
}

// load gives the checkpoint that was opened, or an empty state if there is none. A run reads its state several times, and
// the results share their property maps so that it holds one copy. Callers must not change those maps in place.
func (c *checkpoints) load(ctx context.Context) (loaded loadedCheckpoint, err error) {
	switch last := c.store.lastLoaded.Load(); {
	case c.currentKey == "":
		loaded.digest, loaded.state = digest(nil), apitype.TypedDeployment{Deployment: &apitype.DeploymentV3{}, Version: apitype.DeploymentSchemaVersionCurrent}
	case last != nil && last.fingerprint == c.fingerprint:
		loaded = *last
	default:
		if loaded, err = c.download(ctx); err != nil {
			return loaded, err
		}
		c.store.lastLoaded.Store(new(loaded))
	}
	loaded.state.Deployment = cloneDeployment(loaded.state.Deployment)
	return loaded, nil
}

func (c *checkpoints) download(ctx context.Context) (loadedCheckpoint, error) {
	loaded, sum := loadedCheckpoint{fingerprint: c.fingerprint}, sha256.New()
	file, err := c.store.bucket.NewReader(ctx, c.currentKey, nil)
	if err != nil {
		return loaded, err
	}
	state, decoded := decodeStream(io.TeeReader(file, sum))
	if _ = file.Close(); decoded {
		loaded.state, loaded.digest = state, fmt.Sprintf(digestFormat, sum.Sum(nil))
		return loaded, nil
	}
	content, err := c.store.bucket.ReadAll(ctx, c.currentKey)
	if err != nil {
		return loaded, err
	}
	if loaded.state, err = decodeCheckpoint(content); err != nil {
		return loaded, damagedCheckpoint{err}
	}
	loaded.digest = digest(content)
	return loaded, nil
}

const digestFormat = "sha256:%x"

// digest identifies content, such as a checkpoint, by its hash.
func digest(content []byte) string { return fmt.Sprintf(digestFormat, sha256.Sum256(content)) }

func (c *checkpoints) encode(deployment apitype.TypedDeployment) ([]byte, error) {
	return encoding.Compress(compactJSON{sizeHint: c.currentSize}, c.compression).Marshal(checkpointFile{
		Version: deployment.Version, Features: deployment.Features,
		Checkpoint: apitype.CheckpointV3{Stack: tokens.QName(selfManagedOrganization + "/" + c.name.String()), Latest: deployment.Deployment},
	})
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
	if c.final = content; c.store.put(c.ctx, c.name, c.currentKey+copySuffix, content) != nil {
		// The failure is not reported, since the history holds a copy too.
		_ = c.store.remove(c.ctx, c.currentKey+copySuffix)
	}
	return nil
}

// saveEncoded writes the checkpoint but not the .bak file. That is enough during an update, whose journal holds every
// step since the .bak file was written.
func (c *checkpoints) saveEncoded(content []byte) error {
	key := c.base() + c.extension()
	// Two writes in one tick of the clock could have the same fingerprint.
	defer c.store.lastLoaded.Store(nil)
	if err := c.write(key, content); err != nil {
		return err
	}
	if c.currentKey != "" && c.currentKey != key {
		// The compression changed. The removal may fail, since readers take the newer file.
		_ = c.store.remove(c.ctx, c.currentKey)
	}
	c.currentKey, c.currentSize, c.final = key, int64(len(content)), nil
	if env.DIYBackendRetainCheckpoints.Value() {
		return c.write(fmt.Sprintf("%s.%d", key, time.Now().UnixNano()), content)
	}
	return nil
}

func (c *checkpoints) write(key string, content []byte) error {
	return c.store.write(c.ctx, c.name, key, content)
}
