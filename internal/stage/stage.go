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

// ReadRequest reads a Request from a JSON file.
func ReadRequest(file string) (Request, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return Request{}, fmt.Errorf("reading the plan: %w", err)
	}
	var request Request
	// The decoder's message may quote the file, which holds credentials.
	if json.Unmarshal(content, &request) != nil {
		return Request{}, fmt.Errorf("%s is not a request; give the JSON file that the operator wrote", file)
	}
	return request, nil
}

// Run writes the requested source into the folder target, as writable copies, and returns any warnings. It replaces
// entries of the same names, so it can run again after a failure.
func Run(ctx context.Context, request Request, target string) (warnings []string, err error) {
	limits, err := archive.LimitsFromEnv()
	if err != nil {
		return nil, err
	}
	if target, err = filepath.Abs(target); err != nil {
		return nil, err
	}
	workspace := source.Workspace{Root: target, Dir: request.Dir, Limits: limits}
	switch {
	case request.sources() != 1:
		err = errors.New("a request needs exactly one of configMap, git, flux, files and folder")
	case request.Folder != "":
		return nil, link(request.Link, request.Folder)
	case request.ConfigMap != nil:
		err = request.ConfigMap.writeTo(ctx, workspace)
	case request.Git != nil:
		warnings, err = workspace.WriteGit(ctx, request.Git.URL, request.Git.Commit, request.Git.Credentials)
	case request.Flux != nil:
		err = workspace.WriteFluxArtifact(ctx, request.Flux.URL, request.Flux.Digest)
	default:
		err = workspace.WriteFiles(ctx, request.Files)
	}
	if err == nil && request.Link != "" {
		err = link(request.Link, filepath.Join(target, filepath.FromSlash(request.Dir)))
	}
	if err != nil && request.Optional && ctx.Err() == nil {
		return append(warnings, "going on without the source: "+err.Error()), nil
	}
	return warnings, err
}

func (r Request) sources() (count int) {
	for _, set := range []bool{r.ConfigMap != nil, r.Git != nil, r.Flux != nil, len(r.Files) > 0, r.Folder != ""} {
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
