package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// locatingParameters are the parameters of a backend's URL that say where the state is. The others say how to connect.
var locatingParameters = []string{"endpoint", "prefix", "storage_account", "table"}

// addressOf identifies a stack and its backend. The result is the same whatever the credentials, and wherever the
// volume is mounted.
func addressOf(backend string, name state.Name, volumes map[string]string) string {
	// The backend has been opened, so its URL parses.
	parsed, _ := url.Parse(backend)
	place := path.Join("/", parsed.Host, parsed.Path)
	for mount := place; parsed.Scheme == "file" && mount != "/"; mount = path.Dir(mount) {
		if volume, has := volumes[mount]; has {
			place = path.Join(volume, place[len(mount):])
			break
		}
	}
	parts := []string{parsed.Scheme, place, name.Organization, name.Project, name.Stack}
	for _, parameter := range locatingParameters {
		parts = append(parts, parsed.Query().Get(parameter))
	}
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// checkAddress reports the address of the opened stack, and refuses one that differs from the expected address.
func (s *session) checkAddress(ctx context.Context) error {
	if !s.spec.Report.Address {
		return nil
	}
	address := addressOf(s.backendURL, s.stack.Name, s.spec.Volumes)
	if expected := s.spec.Existence.Address; expected != "" && expected != address {
		return fmt.Errorf("stack %s in %s is not the one that was deployed: the backend or its volume has changed since. Put it back",
			s.stack.Name, s.backend)
	}
	if s.result.Address = address; s.checkout != nil {
		if own := s.checkout.Program.Project.Backend; own != nil && own.URL == s.backendURL {
			s.result.ProjectBackend = own.URL
		}
	}
	s.noteLineage(ctx)
	return nil
}

// noteLineage identifies the state by the time at which its root resource was created. It ignores a state that cannot
// be read, since the operation may be about to repair it.
func (s *session) noteLineage(ctx context.Context) {
	if !s.spec.Report.Address || s.result.Lineage != "" {
		return
	}
	stored, err := s.stack.Deployment(ctx)
	if err != nil || stored == nil {
		return
	}
	for _, res := range stored.Resources {
		if res.Type == resource.RootStackType && res.Created != nil {
			s.result.Lineage = fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, res.URN, res.Created.UnixNano())))
			return
		}
	}
}

// checkNotRenamed refuses a program whose project has a new name, while the old name's stack has resources.
func (s *session) checkNotRenamed(ctx context.Context) error {
	before := s.stack.Name
	if before.Project = s.spec.Existence.DeployedProject; before.Project == "" || before == s.stack.Name || !s.deploysProgram() {
		return nil
	}
	old, err := s.backend.Stack(ctx, before)
	if err != nil {
		return err
	}
	if old.Exists() {
		stored, err := old.Deployment(ctx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(stored.Resources, func(res apitype.ResourceV3) bool { return isReal(res.URN, res.Custom) && !res.External }) {
			s.refusal.Store(new(run.RefusedRename))
			return fmt.Errorf("the project was deployed as %s and is now called %s. That name has a state of its own, "+
				"so the update would make a second copy of every resource", before.Project, s.stack.Name.Project)
		}
	}
	// Open our own stack again, since the backend remembers the project that it was last asked for.
	s.stack, err = s.backend.Stack(ctx, s.stack.Name)
	return err
}

// digestProgram must run before the install, which adds files to the program's folder.
func (d *deployment) digestProgram(context.Context) error {
	if !d.spec.Report.Digest || !d.runsProgram() {
		return nil
	}
	dir, err := program.RealPath(d.checkout.Program.Dir)
	if err != nil {
		return err
	}
	root := dir
	if top, err := program.RealPath(d.spec.Source.Root); d.spec.Source.Root != "" && err == nil && strings.HasPrefix(dir, top+"/") {
		root = top
	}
	d.result.Digest, err = program.Digest(root, filepath.Join(".", dir[len(root):]))
	return err
}
