package git

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestTokensGoOnlyToTheirHost(t *testing.T) {
	sourcetest.Setenv(t, []string{"GITHUB_TOKEN=a", "GITLAB_TOKEN=b", envGitTokens + "=git.test=c"})
	for address, want := range map[string]string{
		"https://github.com/a/b":           "a",
		"https://gitlab.com:443/a/b":       "b",
		"https://git.test/a/b":             "c",
		"https://git.test:8443/a/b":        "",
		"http://git.test/a/b":              "",
		"https://github.com.evil.test/a/b": "",
		"https://evil.test/github.com/b":   "",
	} {
		parsed, err := ParseAddress(address)
		require.NoError(t, err)
		candidates, err := credentialsFor(parsed)
		require.NoError(t, err)
		sent := ""
		for _, candidate := range candidates {
			sent += candidate.password
		}
		assert.Equal(t, want, sent, address)
	}
}
