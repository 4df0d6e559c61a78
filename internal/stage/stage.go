package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// ReadPlan reads a Plan from a JSON file.
func ReadPlan(file string) (Plan, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return Plan{}, fmt.Errorf("reading the plan: %w", err)
	}
	var plan Plan
	// The decoder's message may quote the file, which holds credentials.
	if json.Unmarshal(content, &plan) != nil {
		return Plan{}, fmt.Errorf("%s is not a plan; give the JSON file that the operator wrote", file)
	}
	return plan, nil
}

// Run writes the plan's source into the folder target, as writable files of its own, and gives any
// warnings. It replaces what target holds under the same names, so it can run again after a failure.
func Run(ctx context.Context, plan Plan, target string) (warnings []string, err error) {
	limits, err := archive.LimitsFromEnv()
	if err != nil {
		return nil, err
	}
	if target, err = filepath.Abs(target); err != nil {
		return nil, err
	}
	workspace := source.Workspace{Root: target, Dir: plan.Dir, Limits: limits}
	switch {
	case plan.sources() != 1:
		err = errors.New("a plan needs exactly one of configMap, git, flux, files and folder")
	case plan.Folder != "":
		return nil, link(plan.Link, plan.Folder)
	case plan.ConfigMap != nil:
		err = plan.ConfigMap.writeTo(ctx, workspace)
	case plan.Git != nil:
		warnings, err = workspace.WriteGit(ctx, plan.Git.URL, plan.Git.Commit, plan.Git.Credentials)
	case plan.Flux != nil:
		err = workspace.WriteFluxArtifact(ctx, plan.Flux.URL, plan.Flux.Digest)
	default:
		err = workspace.WriteFiles(ctx, plan.Files)
	}
	if err == nil && plan.Link != "" {
		err = link(plan.Link, filepath.Join(target, filepath.FromSlash(plan.Dir)))
	}
	if err != nil && plan.Optional && ctx.Err() == nil {
		return append(warnings, "going on without the source: "+err.Error()), nil
	}
	return warnings, err
}

func (p Plan) sources() (count int) {
	for _, set := range []bool{p.ConfigMap != nil, p.Git != nil, p.Flux != nil, len(p.Files) > 0, p.Folder != ""} {
		if set {
			count++
		}
	}
	return count
}

func (c ConfigMap) writeTo(ctx context.Context, workspace source.Workspace) error {
	entries, err := os.ReadDir(c.Path)
	if err != nil {
		return fmt.Errorf("the ConfigMap is not mounted: %w", err)
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "..") { // the kubelet's own; no key may start so
			continue
		}
		if files[entry.Name()], err = os.ReadFile(filepath.Join(c.Path, entry.Name())); err != nil {
			return fmt.Errorf("reading the mounted ConfigMap: %w", err)
		}
	}
	return workspace.WriteConfigMap(ctx, files, c.Layout)
}

// link replaces an earlier link, or the empty folder that a runtime makes for a working directory.
func link(name, folder string) error {
	if name == folder {
		return nil
	}
	err := os.Remove(name)
	if err == nil || errors.Is(err, os.ErrNotExist) {
		err = os.Symlink(folder, name)
	}
	if err != nil {
		return fmt.Errorf("%s cannot point at the program (%w); write there only after the source is fetched", name, err)
	}
	return nil
}
