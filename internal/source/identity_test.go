package source

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestRemoteRepositoryIdentity(t *testing.T) {
	t.Setenv("HOME", sourcetest.WriteFiles(t, t.TempDir(), files{".ssh/config": "Host work\n HostName github.com\n"}))
	for want, texts := range map[string][]string{
		"github.com/acme/infra": {
			"https://github.com/Acme/infra", "https://me:secret@GitHub.com/acme/infra.git?ref=v1",
			"git@github.com:acme/infra.git", "ssh://git@ssh.github.com:443/acme/infra/tree/main", "work:acme/infra",
		},
		"host.test/Acme/infra": {"http://host.test:8080/Acme/infra/", "ssh://git@host.test:2222/Acme/infra.git"},
		"gitlab.com/a/b/c":     {"https://gitlab.com/a/b/c/-/tree/main", "git@gitlab.com:a/b/c.git"},
		"dev.azure.com/o/p/r": {
			"https://o@dev.azure.com/o/p/_git/r", "git@ssh.dev.azure.com:v3/o/p/r", "https://o.visualstudio.com/p/_git/r",
		},
		"gist.github.com/0123abcd": {"https://gist.github.com/someone/0123abcd", "git@gist.github.com:0123abcd.git"},
	} {
		for _, text := range texts {
			assert.Equal(t, want, gitIdentity(mustParse(t, text)), text)
		}
	}
}

func TestArchiveIdentityAndName(t *testing.T) {
	for _, tc := range []struct{ text, identity, name string }{
		{"https://host.test/bucket.zip", "host.test/bucket", "bucket"},
		{"https://me:secret@host.test/bucket-1.2.0.zip?sig=secret", "host.test/bucket", "bucket"},
		{"http://host.test/bucket_v1.3.0-rc.1+b7.tar.gz?digest=" + someDigest, "host.test/bucket", "bucket"},
		{"https://host.test/bucket-2026-01-31.tgz", "host.test/bucket", "bucket"},
		{"https://host.test/bucket-1.2.0-3f9c2ab.tgz", "host.test/bucket", "bucket"},
		{"https://host.test/bucket-1.2.0-aws.zip", "host.test/bucket-aws", "bucket-aws"},
		{"https://host.test/v2/bucket.zip", "host.test/*/bucket", "bucket"},
		{"https://host.test/bucket/1.2.0.zip", "host.test/bucket/*", "bucket"},
		{"https://host.test/network-2.zip", "host.test/network-2", "network-2"},
		{"https://host.test/ec2-ipv6.zip", "host.test/ec2-ipv6", "ec2-ipv6"},
		{"https://host.test/my%20site!.zip", "host.test/my site!", "my-site"},
		{"https://github.com/acme/infra/archive/refs/heads/main.zip", "github.com/acme/infra", "infra"},
		{"https://gitlab.com/a/b/c/-/archive/v1/c-v1.tar.gz", "gitlab.com/a/b/c", "c"},
	} {
		identity := archiveIdentity(mustParse(t, tc.text))
		assert.Equal(t, tc.identity, identity, tc.text)
		assert.Equal(t, tc.name, projectName(identity, ""), tc.text)
	}
}

func TestCheckoutsShareTheIdentityOfTheirSource(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	repo.Commit(project)
	store, elsewhere := newStore(t), t.TempDir()
	repo.Git("worktree", "add", filepath.Join(elsewhere, "worktree"))
	repo.Git("clone", ".", filepath.Join(elsewhere, "clone"))
	repo.Git("clone", "--bare", ".", filepath.Join(elsewhere, "bare.git"))
	sourcetest.WriteFiles(t, elsewhere, files{"link": sourcetest.Symlink(filepath.Join(repo.Dir, "bucket"))})
	texts := []string{
		filepath.Join(repo.Dir, "bucket"), repo.FileURL() + "//bucket", repo.FileURL() + "/.git/tree/main/bucket",
		elsewhere + "/worktree/bucket", elsewhere + "/clone/bucket", elsewhere + "/link",
		"file://" + elsewhere + "/worktree//bucket", "file://" + elsewhere + "/bare//bucket",
	}
	for _, text := range texts {
		assert.Equal(t, repo.Dir+"//bucket", mustFetch(t, store, text, "").Identity, text)
	}

	overHTTP, overSSH := repo.ServeOverHTTP(""), repo.ServeOverSSH()
	sourcetest.Setenv(t, overSSH.Env)
	repo.Git("remote", "add", "origin", "http://me:secret@"+overHTTP.Host+"/acme/infra")
	for _, text := range append(texts, overHTTP.URL+"/tree/main/bucket", overSSH.URL+"//bucket") {
		assert.Equal(t, "127.0.0.1/acme/infra//bucket", mustFetch(t, store, text, "").Identity, text)
	}
	assert.Equal(t, "127.0.0.1/acme/infra//shared", mustFetch(t, store, repo.Dir+"/shared", "").Identity)
	assert.Equal(t, "127.0.0.1/acme/infra", mustFetch(t, store, repo.Dir, "").Identity)
}
