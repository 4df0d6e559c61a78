package source

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

var someDigest = "sha256:" + strings.Repeat("ab", 32)

// In want, BASE is the base folder, and "" means the text unchanged.
var spellings = []struct {
	text string
	kind Kind
	want string
}{
	{"", Folder, "BASE"},
	{"./missing", Folder, "BASE/missing"},
	{"aws-go", Folder, "BASE/aws-go"},
	{"odd.zip", Folder, "BASE/odd.zip"},
	{"aws-typescript", Git, ""},

	{"https://github.com/acme/infra", Git, ""},
	{"https://github.com/acme/infra/a/b/", Git, "https://github.com/acme/infra//a/b"},
	{"https://github.com/acme/acme.github.io/site", Git, "https://github.com/acme/acme.github.io//site"},
	{"https://github.com/acme/infra/tree/v1.2.0/bucket", Git, ""},
	{"https://github.com/acme/infra/tree/main/a%20b.git", Git, ""},
	{"https://github.com/acme/infra/treehouse", Git, "https://github.com/acme/infra//treehouse"},
	{"https://github.com/acme/infra//tree/x?ref=feature/x", Git, ""},
	{"https://github.com/acme/infra?version=v1.0.0+build", Git, "https://github.com/acme/infra?ref=v1.0.0%2Bbuild"},
	{"https://me:SECRET@host.test/acme/infra.git", Git, "https://host.test/acme/infra.git"},
	{"https://SECRET@host.test/acme/infra.git", Git, "https://host.test/acme/infra.git"},
	{"https://gitlab.com/a/b/c.git/dir", Git, "https://gitlab.com/a/b/c.git//dir"},
	{"https://gitlab.com/a/b/c.git/tree/main/dir", Git, ""},
	{"https://gitlab.com/a/b/c/-/tree/main/dir?ref_type=heads", Git, "https://gitlab.com/a/b/c/-/tree/main/dir"},
	{"https://gitlab.com/a/b/c//", Git, ""},
	{"https://org@dev.azure.com/org/project/_git/infra", Git, "https://dev.azure.com/org/project/_git/infra"},
	{"https://dev.azure.com/o/p/_git/r?path=/dir&version=GBmain", Git, "https://dev.azure.com/o/p/_git/r//dir?ref=main"},
	{"git@ssh.dev.azure.com:v3/org/project/infra/dir", Git, "git@ssh.dev.azure.com:v3/org/project/infra//dir"},
	{"https://gist.github.com/someone/0123abcd", Git, "https://gist.github.com/0123abcd.git"},
	{"git@host.test:acme/infra.git//bucket?ref=v1.2.0", Git, ""},
	{"git@host.test:acme/infra/tree/main/bucket", Git, ""},
	{"work:/srv/git/infra.git", Git, "ssh://work/srv/git/infra.git"},
	{"ssh://git:SECRET@host.test:2222/acme/infra.git/dir", Git, "ssh://git@host.test:2222/acme/infra.git//dir"},
	{"file:///srv/infra.git//bucket?ref=main", Git, ""},
	{"file:///srv/deep/er/infra", Git, ""},
	{"./infra//bucket?ref=main", Git, "file://BASE/infra//bucket?ref=main"},

	{"bucket.zip", Archive, "BASE/bucket.zip"},
	{"bucket.TGZ//a/./b?digest=" + someDigest, Archive, "BASE/bucket.TGZ//a/b?digest=" + someDigest},
	{"file:///srv/bucket.tar", Archive, "/srv/bucket.tar"},
	{"https://me:SECRET@host.test/b.tar.gz//dir?sig=SECRET&digest=" + someDigest, Archive, "https://host.test/b.tar.gz//dir?digest=" + someDigest},
	{"https://host.test/download?digest=" + someDigest, Archive, ""},

	{"oci://host.test/acme/bucket:1.2.0", OCI, ""},
	{"oci://host.test:5000/bucket//dir", OCI, "oci://host.test:5000/bucket:latest//dir"},
	{"oci://host.test/bucket:1@" + someDigest, OCI, "oci://host.test/bucket@" + someDigest},
}

func TestParse(t *testing.T) {
	base := sourcetest.WriteFiles(t, t.TempDir(), files{"aws-go/Pulumi.yaml": "", "odd.zip/Pulumi.yaml": ""})
	for _, tc := range spellings {
		t.Run(tc.text, func(t *testing.T) {
			ref, err := Parse(tc.text, base)
			require.NoError(t, err)
			want := strings.ReplaceAll(cmp.Or(tc.want, tc.text), "BASE", base)
			assert.Equal(t, tc.kind, ref.Kind)
			assert.Equal(t, want, ref.String())
			assert.Equal(t, filepath.IsAbs(want) || strings.HasPrefix(want, "file:"), ref.IsLocal())

			again, err := Parse(ref.String(), base)
			require.NoError(t, err)
			assert.Equal(t, want, again.String(), "a reference reads back from its own spelling")
		})
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"configmap://program":                              "write configmap://namespace/name",
		"s3://SECRET@bucket/key":                           "s3:// sources are not supported",
		"https://me:SEC RET%@host.test/a/b":                "not a valid URL",
		"https://me:SECRET/x@host.test/a/b":                "not a valid URL",
		"https://SECRET/x@host.test/a/b":                   "not a valid URL",
		"me:SECRET@host.test/a/b":                          "not a valid URL",
		"https:///a/b":                                     "no host",
		"https://host.test/":                               "no repository",
		"https://host.test/a/b?rev=SECRET":                 "no option but ?ref=",
		"https://host.test/a/b?ref=":                       "is empty",
		"https://host.test/a/b.git#main":                   "no #fragment",
		"https://host.test/a/b/tree":                       "/tree/ must be followed",
		"https://host.test/a/b/tree/main/../../x":          "/tree/ must be followed",
		"https://host.test/a/b/tree/main?ref=v1":           "keep one",
		"https://host.test/a/b.git//../x":                  `"../x" leaves the source`,
		"bucket.zip//a/../../x":                            "leaves the source",
		"bucket.zip?digest=md5:00":                         "digest is malformed",
		"bucket.zip?ref=main":                              "no option but ?digest=",
		"file://srv/infra.git":                             "absolute path",
		"oci://host.test":                                  "not a valid OCI reference",
		"oci://acme/bucket:1":                              "not a valid OCI reference",
		"oci://me:SECRET@host.test/bucket":                 "docker login",
		"oci://host.test/Bucket":                           "lower case",
		"oci://host.test/bucket@sha256:../../../../secret": "digest is malformed",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := Parse(text, t.TempDir())
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "SECRET")
		})
	}
}

func TestKeyTellsQueriesApartButNotSignatures(t *testing.T) {
	key := func(query string) string { return mustParse(t, "https://example.com/a.zip//app"+query).Key() }
	assert.Equal(t, "https://example.com/a.zip//app", key("?X-Amz-Signature=a&X-Amz-Date=b"))
	assert.Equal(t, key("?versionId=1&sig=a&se=b"), key("?sig=c&se=d&versionId=1"))
	assert.NotEqual(t, key("?versionId=1"), key("?versionId=2"))
	assert.NotContains(t, key("?key=hunter2"), "hunter2")
	assert.Equal(t, "https://example.com/a.zip//app", mustParse(t, key("?versionId=1")).String(), "a key is still a source")
}
