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

// lastCopy finds the newest sound copy of a stack's checkpoint, or gives "". Pulumi's CLI leaves the .bak file
// a step behind, but then writes a whole copy into the history.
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
	// The copies of one state number two. An older state would lack resources.
	for _, object := range copies[:min(len(copies), 2)] {
		content, err := objects.bucket.ReadAll(ctx, object.Key)
		if decoded, decodeErr := (&checkpoints{current: content, currentKey: object.Key}).decode(); err == nil && decodeErr == nil {
			return object.Key, decoded.Deployment
		}
	}
	return "", nil
}

// restoreAdvice is empty if there is no copy to restore.
func (s *Stack) restoreAdvice(ctx context.Context) string {
	key, _ := s.lastCopy(ctx)
	if key == "" {
		return ""
	}
	compression := strings.TrimSuffix(key[strings.LastIndex(key, ".json"):], copySuffix)
	return fmt.Sprintf("copy %s to %s%s%s in the backend", key, stacksFolder, s.Name, compression)
}

// Remains is what a backend still has of a stack that does not exist.
type Remains struct {
	// History is the folder of its history, if that is there. Removing a stack removes its history too.
	History string
	// Restore says how to bring it back, if there is a way.
	Restore string
	// Emptied means that it had no resources left.
	Emptied bool
}

// Remains finds nothing on Pulumi Cloud.
func (s *Stack) Remains(ctx context.Context) (remains Remains, err error) {
	if !s.backend.SelfManaged() {
		return remains, nil
	}
	if _, last := s.lastCopy(ctx); last != nil && len(last.Resources)+len(last.PendingOperations) == 0 {
		return Remains{Emptied: true}, nil
	}
	folder := historyFolder + s.Name.String() + "/"
	history, err := s.backend.store.keys(ctx, folder)
	if err != nil {
		return remains, fmt.Errorf("listing the history of %s: %w", s.Name, err)
	}
	if len(history) > 0 {
		remains.History, remains.Restore = folder, s.restoreAdvice(ctx)
	}
	return remains, nil
}
