// Package testkit runs the built stackyard binary, and Pulumi's own CLI, as a user on a fresh machine would.
package testkit

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

// Files maps slash-separated paths to their content.
type Files = sourcetest.Files

// Repo returns a path in the repository.
func Repo(path ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", ".."}, path...)...)
}

// Machine is a user with an empty home folder, no Pulumi on PATH and no network.
type Machine struct {
	t testing.TB
	// Dir is the working directory. Node.js programs below it find the shared SDK.
	Dir string
	// Home is STACKYARD_HOME.
	Home string
	// Env is the whole environment of each command.
	Env map[string]string

	// installed and user are set only by NewStranger.
	installed string
	user      *syscall.Credential
}

// offline keeps every program of a machine on loopback.
var offline = map[string]string{
	// Nothing listens there, and loopback addresses bypass a proxy.
	"HTTPS_PROXY": "http://127.0.0.1:1", "NO_PROXY": "127.0.0.1,localhost",

	"PULUMI_SKIP_UPDATE_CHECK": "true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
	"PULUMI_DISABLE_REGISTRY_RESOLVE": "true", "PULUMI_IGNORE_AMBIENT_PLUGINS": "false",
	"AWS_EC2_METADATA_DISABLED": "true", "CHECKPOINT_DISABLE": "1",
}

// RaceSettings tell a binary of `make test-race` where to report, in the form NAME=VALUE.
func RaceSettings() []string {
	if settings := os.Getenv("GORACE"); settings != "" {
		return []string{"GORACE=" + settings}
	}
	return nil
}

var goCaches = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
})

// New returns a machine of the test's own.
func New(t testing.TB) *Machine {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	caches, err := goCaches()
	require.NoError(t, err)
	buildCache, moduleCache, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
	user := filepath.Join(root, "user")
	m := &Machine{t: t, Dir: filepath.Join(root, "work"), Home: filepath.Join(user, ".stackyard"), Env: map[string]string{
		"HOME": user, "LANG": "C.UTF-8", "USER": "tester",
		// Pulumi finds the home folder through the user database, whatever HOME says.
		"PULUMI_HOME": filepath.Join(user, ".pulumi"),
		"PATH":        Tool(t, "plugins") + string(filepath.ListSeparator) + os.Getenv("PATH"),

		"GOCACHE": buildCache, "GOMODCACHE": moduleCache, "GOPROXY": "off", "GOSUMDB": "off",
		"GOTOOLCHAIN": "local", "CGO_ENABLED": "0", "GOFLAGS": "-ldflags=-s",
		"npm_config_cache": Tool(t, "npm-cache"), "npm_config_offline": "true",
		"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": Tool(t, "wheels"), "PIP_COMPILE": "0",
		"PULUMI_PYTHON_CMD": Tool(t, "python", "bin", "python"),
		// Type-checking each run would take most of the suite's time.
		"PULUMI_NODEJS_TRANSPILE_ONLY": "true",
		"PROBE_DIR":                    filepath.Join(root, "probe"),
		"PROBE_LOG":                    filepath.Join(root, "probe", "log"),
		"PROBE_CLOUD":                  filepath.Join(root, "probe", "cloud"),
	}}
	maps.Copy(m.Env, offline)
	m.Setenv(RaceSettings())
	require.NoError(t, os.MkdirAll(user, 0o700))
	require.NoError(t, os.MkdirAll(m.Dir, 0o700))
	require.NoError(t, os.MkdirAll(m.Env["PROBE_CLOUD"], 0o700))
	require.NoError(t, os.Symlink(Tool(t, "node", "node_modules"), filepath.Join(m.Dir, "node_modules")))
	return m
}

// Setenv adds variables in the form NAME=VALUE.
func (m *Machine) Setenv(variables []string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		m.Env[name] = value
	}
}

// Path returns a path below the working directory.
func (m *Machine) Path(path ...string) string {
	return filepath.Join(append([]string{m.Dir}, path...)...)
}

// Write puts files into a folder below the working directory.
func (m *Machine) Write(folder string, files Files) {
	m.t.Helper()
	sourcetest.WriteFiles(m.t, m.Path(folder), files)
}

// Read returns the text of a file.
func Read(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// ReadTree returns every regular file below dir. It leaves out what does not exist, or is removed meanwhile.
func ReadTree(t testing.TB, dir string) Files {
	t.Helper()
	files := Files{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			if content, err = os.ReadFile(path); err == nil {
				files[filepath.ToSlash(path[len(dir)+1:])] = string(content)
			}
		}
		if os.IsNotExist(err) {
			return nil
		}
		return err
	}))
	return files
}

// Deployed returns the File resources of "project/stack", as they are on disk.
func (m *Machine) Deployed(stack string) Files {
	m.t.Helper()
	return ReadTree(m.t, filepath.Join(m.Home, "files", stack))
}

// ProbeLog returns what the probe provider has done, as lines such as "create NAME".
func (m *Machine) ProbeLog() []string {
	content, _ := os.ReadFile(m.Env["PROBE_LOG"])
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

// Servers returns the IDs of the probe's Servers that exist, in order. Each starts with its resource's name and a dash.
func (m *Machine) Servers() []string {
	m.t.Helper()
	return slices.Sorted(maps.Keys(ReadTree(m.t, m.Env["PROBE_CLOUD"])))
}

// RequireNowhere fails if any file below the folders holds text.
func (m *Machine) RequireNowhere(text string, folders ...string) {
	m.t.Helper()
	for _, folder := range folders {
		files := ReadTree(m.t, folder)
		require.NotEmpty(m.t, files, "%s is empty", folder)
		for path, content := range files {
			require.NotContains(m.t, content, text, "in %s", path)
		}
	}
}

// GoModule returns the go.mod and go.sum of a Go program that uses only Pulumi's SDK.
func GoModule(t testing.TB) Files {
	t.Helper()
	return Files{"go.mod": Read(t, Repo("examples", "go", "go.mod")), "go.sum": Read(t, Repo("examples", "go", "go.sum"))}
}

// Merge lays each set of files over those before it.
func Merge(sets ...Files) Files { return lo.Assign(sets...) }

// Example returns the files of a folder of examples/, without what running it may have left there.
func Example(t testing.TB, name string) Files {
	t.Helper()
	files := ReadTree(t, Repo("examples", name))
	maps.DeleteFunc(files, func(path, _ string) bool { return leftOver.MatchString(path) })
	return files
}

var leftOver = regexp.MustCompile(`(^|/)(node_modules/|sdks/|__pycache__/|Pulumi\..+\.yaml$)`)
