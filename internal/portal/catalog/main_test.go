package catalog

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

type files = sourcetest.Files

func TestMain(m *testing.M) { sourcetest.RunIsolated(m) }

const siteManifest = `name: site
runtime: yaml
template:
  displayName: Web site
  description: A site.
  config:
    size: {default: small}
    replicas: {default: 2}
    aws:region: {default: us-east-1}
`

// optionsFor writes a catalog, and any files beside it.
func optionsFor(t *testing.T, catalog string, beside files) Options {
	t.Helper()
	dir := sourcetest.WriteFiles(t, sourcetest.WriteFiles(t, t.TempDir(), beside), files{"catalog.yaml": catalog})
	return Options{File: filepath.Join(dir, "catalog.yaml"), Sources: &source.Store{Dir: t.TempDir()}}
}

// open returns a watcher whose first scans have ended, however slow the machine.
func open(t *testing.T, options Options) *Watcher {
	t.Helper()
	w, err := Open(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(w.Close)
	w.scans.Wait()
	return w
}

func refresh(t *testing.T, w *Watcher, template string) {
	w.Refresh(t.Context(), template)
	w.scans.Wait()
}

func latestRelease(t *testing.T, w *Watcher, name string) *Release {
	t.Helper()
	template := w.Current().Template(name)
	require.NotNil(t, template)
	require.Empty(t, template.Problem)
	version, ok := template.Latest()
	require.True(t, ok)
	release, err := w.Release(t.Context(), template, version)
	require.NoError(t, err)
	return release
}

func versionNames(template *Template) (names []string) {
	for _, v := range template.Versions {
		names = append(names, v.Name)
	}
	return names
}

func templateNames(c *Catalog) (names []string) {
	for _, template := range c.Templates {
		names = append(names, template.Name)
	}
	return names
}
