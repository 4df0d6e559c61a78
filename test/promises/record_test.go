package promises_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/state/journal"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var homeToRecord = flag.String("record-home", "", "first record a stored home of this name, in place of any that has it")

// State holds absolute paths, so every home is recorded in this folder, which says nothing of the machine.
const studio = "/tmp/stackyard-stored"

const notes = `name: notes
runtime: yaml
config:
  text: {type: string}
  token: {type: string, secret: true}
resources:
  note: {type: "stackyard:index:File", properties: {path: note.txt, content: "${text}"}}
outputs: {text: "${text}", token: "${token}"}
`

const crashed = `name: crashed
runtime: yaml
config:
  gate: {type: string}
resources:
  finished: {type: "stackyard:index:File", properties: {path: finished.txt, content: before the crash}}
  unfinished: {type: "probe:index:Thing", properties: {gate: "${gate}", value: "${finished.sha256}"}}
`

func recordHome(t *testing.T, folder string) {
	require.NoError(t, os.Mkdir(studio, 0o700), "is another recording in progress?")
	defer func() { _ = os.RemoveAll(studio) }()
	m := testkit.New(t)
	scratch := filepath.Dir(m.Dir)
	m.Dir, m.Home = filepath.Join(studio, "work"), filepath.Join(studio, "home")
	m.Env["STACKYARD_HOME"] = m.Home
	m.Write(".", testkit.Files{"notes/Pulumi.yaml": notes, "crashed/Pulumi.yaml": crashed})

	portal := m.Serve()
	m.Run("instance", "create", "static-site", "news", "-c", "title=Stored", "--secret", "editorPassword="+editorPassword, "--wait")
	portal.Stop()
	m.Up("notes", "-c", "text=stored", "--secret", "token="+stackToken)
	crash(t, m)

	require.NoError(t, os.RemoveAll(filepath.Join(m.Home, "cache")))
	files := testkit.ReadTree(t, m.Home)
	hostname, err := os.Hostname()
	require.NoError(t, err)
	private := regexp.MustCompile(`\b` + regexp.QuoteMeta(hostname) + `\b|/\.\./|/pkg/mod/|` +
		regexp.QuoteMeta(scratch) + "|" + regexp.QuoteMeta(testkit.Repo()) + "|" + editorPassword + "|" + stackToken)
	for path, content := range files {
		files[path] = anonymous(t, path, content)
		require.Empty(t, private.FindString(files[path]), "in %s", path)
	}
	require.NoError(t, os.RemoveAll(folder))
	sourcetest.WriteFiles(t, folder, files)
}

func crash(t *testing.T, m *testkit.Machine) {
	gate := testkit.NewGate(t)
	up := m.Command("up", "crashed", "-s", "dev", "--skip-preview", "-c", "gate="+gate.URL)
	require.NoError(t, up.Start())
	gate.Await()
	require.NoError(t, up.Process.Kill())
	_ = up.Wait()
	gate.Open()
	require.False(t, isCheckpointed(m), "a checkpoint was written just before the kill: record again")
}

var (
	// A finished run still names its runner's host.
	runnerHost = regexp.MustCompile(`process:[\w.-]+`)
	// Pulumi's Go SDK, which runs YAML, records where each of its callers was compiled.
	sourceFolder = regexp.MustCompile(`project:///\.\./[^"]*/`)
)

// anonymous takes this machine's names out of a file, and changes nothing else.
func anonymous(t *testing.T, path, content string) string {
	withoutFolders := func(text string) string { return sourceFolder.ReplaceAllString(text, "project:///") }
	switch {
	case path == "portal/portal.db":
		// SQLite minds no change that keeps the length.
		return runnerHost.ReplaceAllStringFunc(content, func(found string) string {
			return "process:" + strings.Repeat("x", len(found)-len("process:"))
		})
	case strings.HasPrefix(path, "state/.pulumi/locks/"):
		return fromElsewhere(t, content)
	case strings.HasPrefix(path, "state/.pulumi/journals/"):
		records, err := journal.Read([]byte(content))
		require.NoError(t, err)
		var rewritten []byte
		writer := journal.NewWriter(func(lines []byte) error { rewritten = append(rewritten, lines...); return nil })
		for _, record := range records {
			writer.Add(json.RawMessage(withoutFolders(string(record))))
		}
		require.NoError(t, writer.Sync())
		return string(rewritten)
	}
	return withoutFolders(content)
}

// fromElsewhere makes a lock that of another machine.
func fromElsewhere(t *testing.T, text string) string {
	lock := decode(t, []byte(text))
	ours := lock.at("stackyard")
	lock["username"] = strings.TrimSuffix(lock["username"].(string), ours["user"].(string)) + "someone"
	lock["hostname"], ours["user"], ours["place"] = "elsewhere.example", "someone", "elsewhere"
	content, err := json.Marshal(lock)
	require.NoError(t, err)
	return string(content)
}
