package process

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/confine"
)

// cacheVariables name folders that toolchains write in.
var cacheVariables = strings.Fields(`XDG_CACHE_HOME GOCACHE GOMODCACHE PULUMI_DYNAMIC_TF_PLUGIN_CACHE_DIR
	npm_config_cache NPM_CONFIG_CACHE npm_config_store_dir YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER COREPACK_HOME
	PIP_CACHE_DIR UV_CACHE_DIR UV_PYTHON_INSTALL_DIR POETRY_CACHE_DIR GRADLE_USER_HOME NUGET_PACKAGES DOTNET_CLI_HOME`)

// toolCaches are the other folders that a tool writes in, for those tools that are on PATH.
var toolCaches = map[string][]string{
	"go":      {"$GOPATH/pkg"},
	"npm":     {"$HOME/.npm"},
	"yarn":    {"$HOME/.yarn/berry"},
	"pnpm":    {"$PNPM_HOME/store", "$PNPM_HOME/.tools"},
	"bun":     {"$BUN_INSTALL/install/cache"},
	"uv":      {"$XDG_DATA_HOME/uv/python"},
	"java":    {"$HOME/.m2/repository", "$HOME/.m2/wrapper", "$HOME/.gradle"},
	"dotnet":  {"$HOME/.dotnet", "$HOME/.nuget", "$XDG_DATA_HOME/NuGet", "/tmp/.dotnet"},
	"aws":     {"$HOME/.aws/cli/cache", "$HOME/.aws/sso/cache"},
	"az":      {"$HOME/.azure"},
	"gcloud":  {"$XDG_CONFIG_HOME/gcloud"},
	"kubectl": {"$HOME/.kube/cache"},
}

// addTools lets the runner fill the caches of providers and toolchains, but not replace the programs that its server runs.
func (l *ruleList) addTools(env map[string]string, binary string) {
	path := slices.DeleteFunc(filepath.SplitList(env["PATH"]), func(dir string) bool { return !filepath.IsAbs(dir) })
	pulumi := env["PULUMI_HOME"]
	caches := []string{pulumi, filepath.Join(pulumi, "plugins"), filepath.Join(pulumi, "dynamic_tf_plugins")}
	for _, name := range cacheVariables {
		caches = append(caches, env[name])
	}
	for tool, folders := range toolCaches {
		if slices.ContainsFunc(path, func(dir string) bool { return exists(filepath.Join(dir, tool)) }) {
			for _, folder := range folders {
				caches = append(caches, os.Expand(folder, func(name string) string { return env[name] }))
			}
		}
	}
	caches = slices.DeleteFunc(caches, func(dir string) bool { return len(l.pathsIn(dir)) == 0 })
	l.addFolders(caches...)
	// A runner must not use the server's own Pulumi Cloud login.
	if login := filepath.Join(pulumi, "credentials.json"); exists(login) && env["PULUMI_CREDENTIALS_PATH"] != pulumi {
		l.add(confine.Hidden, login)
	}
	for _, program := range append(path, binary) {
		// Skip a program inside a cache, where `go run` keeps its binary. A folder with a read-only path in it cannot
		// take new entries.
		if !isInAny(slices.DeleteFunc(slices.Clone(caches), func(dir string) bool { return dir == pulumi }), program) {
			l.add(confine.Read, program)
		}
	}
}

// withToolDefaults fills in the variables as their tools would.
func withToolDefaults(given map[string]string) map[string]string {
	env := maps.Clone(given)
	fill := func(name string, parts ...string) { env[name] = cmp.Or(env[name], filepath.Join(parts...)) }
	if account, err := user.Current(); err == nil {
		fill("HOME", account.HomeDir)
		// Pulumi prefers the home folder in the user database to HOME.
		if pulumi := filepath.Join(account.HomeDir, ".pulumi"); env["PULUMI_HOME"] == "" && (os.Mkdir(pulumi, 0o700) == nil || exists(pulumi)) {
			fill("PULUMI_HOME", pulumi)
		}
	}
	fill("PULUMI_HOME", env["HOME"], ".pulumi")
	fill("XDG_CACHE_HOME", env["HOME"], ".cache")
	fill("XDG_CONFIG_HOME", env["HOME"], ".config")
	fill("XDG_DATA_HOME", env["HOME"], ".local", "share")
	fill("PNPM_HOME", env["XDG_DATA_HOME"], "pnpm")
	fill("BUN_INSTALL", env["HOME"], ".bun")
	fill("GOENV", env["XDG_CONFIG_HOME"], "go", "env")
	written, _ := os.ReadFile(env["GOENV"])
	for line := range strings.Lines(string(written)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); strings.HasPrefix(name, "GO") {
			fill(name, value)
		}
	}
	fill("GOPATH", env["HOME"], "go")
	env["GOPATH"] = filepath.SplitList(env["GOPATH"])[0]
	return env
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
