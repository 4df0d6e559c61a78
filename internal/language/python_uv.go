package language

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/python/toolchain"
)

// uvWorkspaceContains reports whether dir is the root of a uv workspace, and member is that root or one of its members.
func uvWorkspaceContains(dir, member string) bool {
	declared, _ := toolchain.LoadPyproject(dir)
	settings, _ := declared.Tool["uv"].(map[string]any)
	workspace, isRoot := settings["workspace"].(map[string]any)
	relative, err := filepath.Rel(dir, member)
	if !isRoot || err != nil || !filepath.IsLocal(relative) {
		return false
	}
	lists := func(key string) bool {
		patterns, _ := workspace[key].([]any)
		return slices.ContainsFunc(patterns, func(pattern any) bool {
			text, _ := pattern.(string)
			matches, _ := filepath.Match(filepath.Clean(text), relative)
			above, _, isDeep := strings.Cut(filepath.Clean(text), "**")
			return matches || (isDeep && strings.HasPrefix(relative, above))
		})
	}
	return relative == "." || (lists("members") && !lists("exclude"))
}

// uvEnvironment is where uv keeps the project's environment. The members of a workspace have one between them.
func (p pythonProject) uvEnvironment() string {
	venv := cmp.Or(p.venv, os.Getenv("UV_PROJECT_ENVIRONMENT"), ".venv")
	if filepath.IsAbs(venv) {
		return venv
	}
	return filepath.Join(p.root(), venv)
}

// syncUV runs `uv sync`, which is quick enough to need no stamp. Without --inexact, uv would remove the generated
// SDKs, and the packages of the user and of the workspace's other members.
func (p pythonProject) syncUV(ctx context.Context, dir, venv string) error {
	cmd := exec.Command("uv", "sync", "--inexact")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "UV_PROJECT_ENVIRONMENT="+venv)
	return p.runTool(ctx, "uv sync", cmd)
}
