package testkit

import (
	"crypto/sha1"
	"fmt"
	"os"
	"path"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

// AddManagers puts pnpm, Bun and Poetry on the PATH of a registry's machine, and offers what a generated SDK depends on.
func (r *Registry) AddManagers(m *Machine) *Machine {
	require.NoError(r.t, os.Symlink(Tool(r.t, "poetry", "bin", "poetry"), m.Path("poetry")))
	m.Setenv([]string{
		"PATH=" + Tool(r.t, "managers", "node_modules", ".bin") + ":" + m.Env["PATH"],
		"npm_config_update_notifier=false", "DO_NOT_TRACK=1", "POETRY_KEYRING_ENABLED=false",
		"PIP_FIND_LINKS=" + r.dir + " " + Tool(r.t, "wheels"), "UV_FIND_LINKS=" + r.dir + "," + Tool(r.t, "wheels"),
	})
	// These stub packages forward to the installed ones, which spares every test an install of a hundred packages.
	installed := Tool(r.t, "node", "node_modules")
	r.offer("@pulumi/pulumi", "3.999.0", "", Files{
		"index.js":         fmt.Sprintf("module.exports = require(%q);", installed+"/@pulumi/pulumi"),
		"cmd/run/index.js": fmt.Sprintf("require(%q);", installed+"/@pulumi/pulumi/cmd/run"),
	})
	r.offer("@types/node", "20.999.0", "", nil)
	r.offer("typescript", "4.999.0", `, "bin": {"tsc": "tsc"}`, Files{"tsc": fmt.Sprintf(
		"#!/usr/bin/env node\nprocess.argv.splice(2, Infinity, '--noCheck', '--lib', 'es5', '--types', 'node', '--declaration', 'false', '--declarationMap', 'false');\nrequire(%q);",
		installed+"/typescript/lib/tsc.js")})
	return m
}

// offer publishes a package for Node.js. Its package.json ends with moreFields.
func (r *Registry) offer(name, version, moreFields string, files Files) {
	fields := fmt.Sprintf(`"name": %q, "version": %q%s`, name, version, moreFields)
	packed := Files{"package/package.json": "{" + fields + "}", "package/index.d.ts": ""}
	for file, content := range files {
		packed["package/"+file] = content
	}
	archive, content := path.Base(name)+"-"+version+".tgz", sourcetest.TarGz(r.t, packed)
	sourcetest.WriteFiles(r.t, r.dir, Files{
		archive: string(content),
		name: fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": %q}, "versions": {%[2]q: {%s, "dist": {"tarball": %q, "shasum": "%x"}}}}`,
			name, version, fields, r.URL+"/"+archive, sha1.Sum(content)),
	})
}
