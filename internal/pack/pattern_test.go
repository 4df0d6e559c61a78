package pack

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestIgnoresWhatGitIgnores(t *testing.T) {
	sourcetest.NeedGit(t)
	dir := write(t, files{
		"Pulumi.yaml": "", "a.py": "", "k.pem": "", "#x": "", "lib/k.pem": "", "lib/a.py": "", "lib/sec/no": "", "lib/deep/er/k.pem": "",
		"doc/y.key": "", "sec/no": "", "sec/ok": "", "sec/sub/ok": "", "b.py ": "",
	})
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", dir, "-c", "core.excludesFile=" + os.DevNull}, args...)...)
		printed, err := cmd.Output()
		require.NoError(t, err)
		return string(printed)
	}
	git("init", "--template=")
	for _, rules := range []string{
		"*.pem\n!lib/", "*\n!*/\n!*.py", "sec/**\n!sec/ok", "sec/\n!sec/ok", "/sec", "sec/*\n!sec/sub", "**/k.pem", "lib/**/k.pem",
		"lib/*.pem", "a.py/", "[!a]*.p?m", `\#x`, "a.py  ", `b.py\ `, "/*\n!/lib\nlib/*/", "[", "**/sec/**",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, ".gitignore"), []byte(rules+"\n!/Pulumi.yaml\n"), 0o644))
		want := strings.Split(strings.TrimSuffix(git("ls-files", "-z", "--others", "--exclude-standard"), "\x00"), "\x00")
		_, object := mustPack(t, dir)
		require.ElementsMatch(t, want, slices.Collect(maps.Keys(unpacked(t, object))), rules)
	}
}
