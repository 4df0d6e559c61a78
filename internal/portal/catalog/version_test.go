package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOlderIsOnlyWhatCanBeProved(t *testing.T) {
	tagged := &Template{tagPrefix: "site/", Versions: []Version{{Name: "v2.0.0-rc.1", Revision: "bbbb1111"}, {Name: "v1.9.0", Revision: "aaaa1111"}}}
	branch := &Template{Versions: []Version{{Name: "bbbb", Revision: "bbbb1111"}, {Name: "aaaa", Revision: "aaaa1111"}}}
	for _, c := range []struct {
		template *Template
		a, b     string
		older    bool
	}{
		{tagged, "v1.9.0", "1.10.0", true},
		{tagged, "v1.9.0", "v2.0.0-rc.1", true},
		{tagged, "v2.0.0-rc.2", "v2.0.0-rc.10", true},
		{tagged, "site/v2.0.0-rc.1", "v2.0.0", true},
		{tagged, "v1.9.0", "1.9.0+build", false},
		{tagged, "cccc", "v1.9.0", false},
		{branch, "aaaa", "bbbb1111", true},
		{branch, "aaaa", "aaaa1111", false},
		{branch, "cccc", "bbbb", false},
	} {
		require.Equal(t, c.older, c.template.IsOlder(c.a, c.b), "%s, %s", c.a, c.b)
		require.False(t, c.template.IsOlder(c.b, c.a), "%s, %s", c.b, c.a)
	}
}
