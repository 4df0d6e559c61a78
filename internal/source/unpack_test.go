package source

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

var link = sourcetest.Symlink

func writeArchive(t *testing.T, name string, content files) string {
	archive := filepath.Join(t.TempDir(), name)
	sourcetest.WriteArchive(t, archive, content)
	return archive
}

func committed(t *testing.T, content files) *sourcetest.Repo {
	repo := sourcetest.NewRepo(t)
	repo.Commit(content)
	return repo
}

// carriers turn files into a reference, one for each way to the unpacker.
var carriers = map[string]func(*testing.T, files) string{
	"zip":        func(t *testing.T, content files) string { return writeArchive(t, "a.zip", content) },
	"tar.gz":     func(t *testing.T, content files) string { return writeArchive(t, "a.tar.gz", content) },
	"local git":  func(t *testing.T, content files) string { return committed(t, content).FileURL() },
	"remote git": func(t *testing.T, content files) string { return committed(t, content).ServeOverHTTP("").URL },
	"oci": func(t *testing.T, content files) string {
		address, _ := sourcetest.ServeRegistry(t, "").Push("acme/infra:1", content)
		return address
	},
}

func TestEverySourceIsGuarded(t *testing.T) {
	many := files{}
	for i := range 50 {
		many[fmt.Sprint(i)] = fmt.Sprint(i)
	}
	noise := make([]byte, 128<<10)
	_, _ = rand.Read(noise)
	const tooLarge = "larger than the limit of 64 KiB; raise STACKYARD_MAX_SOURCE_BYTES"
	const tooMany = "more than the limit of 20 entries; raise STACKYARD_MAX_SOURCE_ENTRIES"

	for name, tc := range map[string]struct {
		content files
		want    string
	}{
		"link upwards":    {files{"out": link("../x")}, `the link "out" points to "../x", which leaves`},
		"absolute link":   {files{"out": link("/nowhere")}, `the link "out" points to "/nowhere", which leaves`},
		"chain of links":  {files{"d/up": link(".."), "out": link("d/up/..")}, `the link "out" points to "d/up/..", which leaves`},
		"dangling escape": {files{"out": link("missing/../../x")}, `the link "out"`},
		"loop":            {files{"a": link("b"), "b": link("a")}, `the link "a" leads through a loop`},
		"bomb":            {files{"zeros": strings.Repeat("\x00", 4<<20)}, tooLarge},
		"copies":          {files{"a": strings.Repeat("x", 40<<10), "b": strings.Repeat("x", 40<<10)}, tooLarge},
		"large download":  {files{"noise": string(noise)}, tooLarge},
		"many files":      {many, tooMany},
		"deep name":       {files{strings.Repeat("d/", 30) + "f": ""}, tooMany},
	} {
		for carrier, carry := range carriers {
			t.Run(name+"/"+carrier, func(t *testing.T) {
				store := &Store{Dir: t.TempDir(), Limits: archive.Limits{MaxBytes: 64 << 10, MaxEntries: 20}}
				assert.Contains(t, refusal(t, store, carry(t, tc.content), ""), tc.want)
				assert.Empty(t, readFiles(t, store.Dir))
			})
		}
	}
}

func TestSourceAtTheLimitsIsAccepted(t *testing.T) {
	content := files{"d/a": strings.Repeat("x", 4086), "d/up": link(".."), "in": link("d/up/d"), "dangling": link("no")}
	for carrier, carry := range carriers {
		t.Run(carrier, func(t *testing.T) {
			store := &Store{Dir: t.TempDir(), Limits: archive.Limits{MaxBytes: 4096, MaxEntries: 5}}
			assert.Equal(t, content, readFiles(t, mustFetch(t, store, carry(t, content), "").Root))
		})
	}
}

func TestArchiveEntriesStayInside(t *testing.T) {
	for name, tc := range map[string]struct {
		content files
		want    string
	}{
		"parent":              {files{"a/../../x": ""}, `the entry "a/../../x" leaves`},
		"absolute":            {files{filepath.Join(t.TempDir(), "x"): ""}, `/x" leaves`},
		"through a link":      {files{"l": link(".."), "l/x": ""}, `the entry "l" clashes`},
		"file and folder":     {files{"f": "", "f/x": ""}, `the entry "f" clashes`},
		"out of the wrapping": {files{"top/l": link("../top/f"), "top/f": ""}, `the link "top/l"`},
	} {
		for _, archive := range []string{"a.zip", "a.tar"} {
			t.Run(name+"/"+archive, func(t *testing.T) {
				assert.Contains(t, refusal(t, newStore(t), writeArchive(t, archive, tc.content), ""), tc.want)
			})
		}
	}
}

func TestZipWithBackslashes(t *testing.T) {
	archive := writeArchive(t, "a.zip", files{`a\b`: "1", "c": "2"})
	assert.Equal(t, files{"a/b": "1", "c": "2"}, readFiles(t, mustFetch(t, newStore(t), archive, "").Root))
	assert.Contains(t, refusal(t, newStore(t), writeArchive(t, "a.zip", files{`..\x`: ""}), ""), "leaves")
}

func TestTarEntryTypes(t *testing.T) {
	for name, tc := range map[string]struct {
		header  tar.Header
		want    files
		wantErr string
	}{
		"hard link":         {header: tar.Header{Typeflag: tar.TypeLink, Name: "g", Linkname: "./f"}, want: files{"f": "x", "g": "x"}},
		"repeated file":     {header: tar.Header{Name: "f"}, want: files{"f": ""}},
		"top folder":        {header: tar.Header{Typeflag: tar.TypeDir, Name: "./"}, want: files{"f": "x"}},
		"git's header":      {header: tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "c"}}, want: files{"f": "x"}},
		"hard link out":     {header: tar.Header{Typeflag: tar.TypeLink, Name: "g", Linkname: "../f"}, wantErr: `the link "g" points to "../f", which leaves`},
		"hard link to none": {header: tar.Header{Typeflag: tar.TypeLink, Name: "g", Linkname: "h"}, wantErr: "not a file before it"},
		"pipe":              {header: tar.Header{Typeflag: tar.TypeFifo, Name: "g"}, wantErr: `"g" is not a file, folder or link`},
	} {
		t.Run(name, func(t *testing.T) {
			var buffer bytes.Buffer
			writer := tar.NewWriter(&buffer)
			require.NoError(t, writer.WriteHeader(&tar.Header{Name: "./f", Size: 1}))
			_, err := writer.Write([]byte("x"))
			require.NoError(t, err)
			require.NoError(t, writer.WriteHeader(&tc.header))
			require.NoError(t, writer.Close())
			archive := filepath.Join(t.TempDir(), "a.tar")
			require.NoError(t, os.WriteFile(archive, buffer.Bytes(), 0o600))

			if tc.wantErr != "" {
				assert.Contains(t, refusal(t, newStore(t), archive, ""), tc.wantErr)
			} else {
				assert.Equal(t, tc.want, readFiles(t, mustFetch(t, newStore(t), archive, "").Root))
			}
		})
	}
}
