package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPersonIsNamedByEmailAndNoGroupPassesForOne(t *testing.T) {
	f, findings := parseFile("c.yaml", []byte(`templates: []
admins: [{email: Kim@Example.com}, {group: ops@example.com}]
teams: [{name: shop, members: [{email: kim@example.com, rights: [edit]}, {email: KIM@example.com, rights: [create]}]}]
targets: [{name: prod, approvers: [leads, {email: kim@EXAMPLE.com}]}]
`))
	require.Empty(t, findings)
	kim := EntriesOf(nil, "kIm@example.COM")[0]
	require.Equal(t, []string{kim, "ops@example.com"}, f.Admins)
	require.Equal(t, map[string][]Right{kim: {Create, Edit}}, f.Team("shop").Members)
	require.Equal(t, []string{"leads", kim}, f.Target("prod").Approvers)
	require.Equal(t, "kim@example.com", FormatEntry(kim))
	require.Equal(t, []string{"leads", "ops@example.com"}, f.Groups())

	require.NotContains(t, EntriesOf([]string{kim, "kim@example.com"}, ""), kim)
	require.NotContains(t, EntriesOf(nil, "\u212Aim@example.com"), kim)

	for item, want := range map[string]string{
		"ann@example.com":            "warning: ann@example.com is read as a sign-on group; write {email: ann@example.com} for a person",
		"'email:ann@example.com'":    "error: a group's name cannot start with `email:`",
		"{email: ann}":               "error: `email` must be one address",
		"{email: a@b.c, group: ops}": "error: an item of `admins` must have either `group` or `email`",
		"{emial: a@b.c}":             "did you mean `email`?",
	} {
		_, findings := parseFile("c.yaml", []byte("templates: []\nadmins: ["+item+"]"))
		require.Len(t, findings, 1, item)
		require.Contains(t, findings[0].String(), want)
	}
}
