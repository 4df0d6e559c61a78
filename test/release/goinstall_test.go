//go:build goinstall

package release_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const modulePath = "github.com/stackyard-dev/stackyard"

func TestGoInstall(t *testing.T) {
	m := testkit.New(t)
	m.Succeed(m.Program("git", "clone", "--quiet", testkit.Repo(), "clone"))
	commit := strings.TrimSpace(m.Succeed(m.Program("git", "-C", "clone", "rev-parse", "HEAD")).Stdout)
	// A tag on this commit is the version. Otherwise the go command makes one up, which ends with the commit.
	tag := strings.TrimSpace(m.Start(m.Program("git", "-C", "clone", "describe", "--tags", "--exact-match"))().Stdout)
	m.Succeed(m.Program("git", "config", "--global", "url.file://"+m.Path("clone")+".insteadOf", "https://"+modulePath))
	m.Setenv([]string{"GOPRIVATE=" + modulePath, "GIT_ALLOW_PROTOCOL=file", "GOFLAGS="})

	for name, args := range map[string][]string{
		"from a clone":  {"install", "-C", "clone", "./cmd/stackyard"},
		"of the module": {"install", modulePath + "/cmd/stackyard@" + commit},
	} {
		m.Env["GOBIN"] = t.TempDir()
		m.Succeed(m.Program("go", args...))
		t.Run(name, func(t *testing.T) {
			named := tryAsStranger(t, []byte(testkit.Read(t, filepath.Join(m.Env["GOBIN"], "stackyard"))))
			t.Log(named)
			assert.True(t, named == tag || strings.HasSuffix(named, "-"+commit[:12]), named)
		})
	}
}
