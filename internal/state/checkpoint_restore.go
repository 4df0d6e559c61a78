package state

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"gocloud.dev/blob"
)

// copySuffix ends the name of the copy beside a checkpoint.
const copySuffix = ".bak"

// lastCopy finds the newest readable copy of a stack's checkpoint, or returns "". It looks in the history too, since
// Pulumi's CLI leaves the .bak file one step behind.
func (s *Stack) lastCopy(ctx context.Context) (key string, state *apitype.DeploymentV3) {
	if !s.backend.SelfManaged() {
		return "", nil
	}
	objects := s.backend.store
	beside, _ := objects.listFiles(ctx, stacksFolder+s.Name.String()+".json")
	copies, _ := objects.listFiles(ctx, historyFolder+s.Name.String()+"/")
	slices.Reverse(copies)
	copies = slices.DeleteFunc(append(copies, beside...), func(object *blob.ListObject) bool {
		return !strings.HasSuffix(object.Key, copySuffix) && !strings.Contains(path.Base(object.Key), ".checkpoint.json")
	})
	slices.SortStableFunc(copies, func(a, b *blob.ListObject) int { return b.ModTime.Compare(a.ModTime) })
	// The last state has two copies. Any further one is of an older state, which would lack resources.
	for _, object := range copies[:min(len(copies), 2)] {
		content, err := objects.bucket.ReadAll(ctx, object.Key)
		if decoded, decodeErr := decodeCheckpoint(content); err == nil && decodeErr == nil {
			return object.Key, decoded.Deployment
		}
	}
	return "", nil
}

// restoreAdvice tells the user how to restore the checkpoint. It is empty if there is no copy.
func (s *Stack) restoreAdvice(ctx context.Context) string {
	key, _ := s.lastCopy(ctx)
	if key == "" {
		return ""
	}
	compression := strings.TrimSuffix(key[strings.LastIndex(key, ".json"):], copySuffix)
	return fmt.Sprintf("copy %s to %s%s%s in the backend", key, stacksFolder, s.Name, compression)
}

// Leftovers is what a backend still has of a stack that does not exist.
type Leftovers struct {
	// History is the folder of the stack's history, if there is one. Removing a stack removes its history, so a history
	// means that the checkpoint was lost.
	History string
	// Restore says how to bring the stack back, if there is a way.
	Restore string
	// Emptied means that the stack's last state had no resources.
	Emptied bool
}

// Leftovers looks for the history and the checkpoint copies of a missing stack. It finds nothing on Pulumi Cloud.
func (s *Stack) Leftovers(ctx context.Context) (leftovers Leftovers, err error) {
	if !s.backend.SelfManaged() {
		return leftovers, nil
	}
	if _, last := s.lastCopy(ctx); last != nil && len(last.Resources)+len(last.PendingOperations) == 0 {
		return Leftovers{Emptied: true}, nil
	}
	folder := historyFolder + s.Name.String() + "/"
	history, err := s.backend.store.keys(ctx, folder)
	if err != nil {
		return leftovers, fmt.Errorf("listing the history of %s: %w", s.Name, err)
	}
	if len(history) > 0 {
		leftovers.History, leftovers.Restore = folder, s.restoreAdvice(ctx)
	}
	return leftovers, nil
}
