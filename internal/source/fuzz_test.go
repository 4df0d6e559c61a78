package source

import (
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzParse checks that a reference stays inside its source, and that its spelling holds no password and reads back.
func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"", "./infra", "aws-typescript", "bucket.zip//app?digest=" + someDigest, "file:///srv/infra.git//a/b?ref=main",
		"https://me:word@host.test/acme/infra/tree/v1.2.0/bucket", "https://host.test/group/sub/infra/-/tree/main/a",
		"https://dev.azure.com/org/project/_git/infra?path=/a&version=GBmain", "git@host.test:acme/infra.git//bucket?ref=v1+b",
		"ssh://git@host.test:2222/acme/infra", "https://host.test/a.tar.gz//b?signature=x&digest=" + someDigest,
		"oci://host.test/acme/bucket:1.2.0//a", "oci://host.test/acme/bucket@" + someDigest, "configmap://team/program//a?context=c",
		"https://host.test/infra/-/tree/main", "host.test:infra?ref=a b", "oci://h\xa6.test/bucket",
	} {
		f.Add(text)
	}
	base := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		ref, err := Parse(text, base)
		if err != nil {
			return
		}
		for _, inside := range []string{ref.dir, ref.treePath} {
			require.True(t, inside == "" || filepath.IsLocal(inside), "%q leaves the source", inside)
		}
		require.NotEqual(t, ref.path == "", ref.remote == nil, "a source is either local or remote")
		if ref.IsLocal() {
			require.True(t, filepath.IsAbs(ref.path))
			return
		}
		spelled := ref.String()
		again, err := Parse(spelled, base)
		require.NoError(t, err, "spelled as %q", spelled)
		require.Equal(t, spelled, again.String())
		require.Equal(t, []string{string(ref.Kind), ref.dir, ref.version, ref.treePath, ref.digest},
			[]string{string(again.Kind), again.dir, again.version, again.treePath, again.digest}, "spelled as %q", spelled)

		other, remote := ref, *ref.remote
		remote.User, other.remote = url.UserPassword(remote.User.Username(), "another password"), &remote
		require.Equal(t, spelled, other.String(), "the spelling depends on the password")
	})
}
