package source

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func TestArchiveFormats(t *testing.T) {
	dir := t.TempDir()
	server := serve(t, http.FileServer(http.Dir(dir)).ServeHTTP)
	for _, extension := range []string{".zip", ".tar", ".tar.gz", ".tgz"} {
		name := "/infra-1.2.0" + extension
		digest := sourcetest.WriteArchive(t, dir+name, project)
		for _, text := range []string{dir + name, "file://" + dir + name, server.URL + name + "?digest=" + digest} {
			tree := mustFetch(t, newStore(t), text, "")
			assert.Equal(t, project, readFiles(t, tree.Path()), text)
			assert.Equal(t, []string{digest, ".", "infra"}, []string{tree.Revision, tree.Dir, tree.Name}, text)
		}
	}
}

func TestArchiveWrappingFolder(t *testing.T) {
	dir, store := realPath(t.TempDir()), newStore(t)
	wrapped := files{"__MACOSX/infra-1.0/._empty": "", "._infra-1.0": "", ".DS_Store": ""}
	for name, content := range project {
		wrapped["infra-1.0/"+name] = content
	}
	for _, archive := range []string{dir + "/infra.zip", dir + "/infra.tgz"} {
		sourcetest.WriteArchive(t, archive, wrapped)
		for subfolder, want := range map[string]struct{ dir, identity string }{
			"":                   {".", "/infra"},
			"//bucket":           {"bucket", "/infra//bucket"},
			"//infra-1.0/bucket": {"bucket", "/infra//infra/bucket"},
		} {
			tree := mustFetch(t, store, archive+subfolder, "")
			assert.Equal(t, project, readFiles(t, tree.Root))
			assert.Equal(t, want.dir, tree.Dir)
			assert.Equal(t, dir+want.identity, tree.Identity)
		}
		assert.Contains(t, refusal(t, store, archive+"//sharde/x", ""), `no folder "sharde/x"; it has shared, bucket`)
	}
}

func TestArchiveRevisions(t *testing.T) {
	archive, store := filepath.Join(t.TempDir(), "a.zip"), newStore(t)
	first := sourcetest.WriteArchive(t, archive, files{"v": "1"})
	assert.Equal(t, first, mustFetch(t, store, archive, "").Revision)
	second := sourcetest.WriteArchive(t, archive, files{"v": "2"})
	assert.Equal(t, second, mustFetch(t, store, archive, "").Revision)

	mismatch := "its digest is " + second + ", not the expected " + first
	assert.Contains(t, refusal(t, newStore(t), archive+"?digest="+first, ""), mismatch)
	assert.Contains(t, refusal(t, newStore(t), archive, first), mismatch)
	assert.Contains(t, refusal(t, store, archive+"?digest="+first, second), "contradicts its digest")
	assert.Contains(t, refusal(t, store, archive, "../x"), "is not sha256:")

	require.NoError(t, os.Remove(archive))
	assert.Equal(t, files{"v": "1"}, readFiles(t, mustFetch(t, store, archive, first).Root))
	assert.Contains(t, refusal(t, store, archive, ""), "no such file")
}

func TestArchiveDownloadKeepsItsSignatureAndBytes(t *testing.T) {
	content := sourcetest.TarGz(t, project)
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Referer()+r.Header.Get("Authorization"))
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(content)
	})
	front := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		assert.Equal(t, "SECRET /a%2Fb.tgz?z=1%2b&a=2", password+" "+r.RequestURI)
		http.Redirect(w, r, mirror.URL, http.StatusFound)
	})
	text := "http://me:SECRET@" + front.Listener.Addr().String() + "/a%2Fb.tgz//bucket?z=1%2b&digest=" + sourcetest.Digest(content) + "&a=2"
	assert.Equal(t, project, readFiles(t, mustFetch(t, newStore(t), text, "").Root))
}

func TestArchiveDownloadFailures(t *testing.T) {
	intact := sourcetest.TarGz(t, project)
	for name, tc := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"missing":   {http.NotFound, "404 Not Found"},
		"forbidden": {func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.RequestURI, http.StatusForbidden) }, "renew its signature"},
		"hung up":   {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "the transfer failed"},
		"empty":     {func(http.ResponseWriter, *http.Request) {}, "not an intact zip"},
		"web page":  {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) }, "not an intact zip"},
		"truncated": {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(intact[:len(intact)-4]) }, "not an intact zip"},
		"announced as huge": {
			func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9999999999") },
			"its download is larger than the limit of 1 MiB",
		},
		"endless": {func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 1<<16))
			}
		}, "its download is larger than the limit of 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			text := strings.Replace(serve(t, tc.handler).URL, "//", "//SECRET:SECRET@", 1) + "/a.tgz?sig=SECRET"
			message := refusal(t, &Store{Dir: t.TempDir(), Limits: archive.Limits{MaxBytes: 1 << 20}}, text, "")
			assert.Contains(t, message, tc.want)
			assert.NotContains(t, message, "SECRET")
		})
	}
}
