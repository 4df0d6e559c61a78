// Image writes the images that the end-to-end tests run, as archives, out of this machine's own files.
// It needs no Docker and no registry. It runs at the top of the repository:
//
//	image operator|runner|web NAME ARCHIVE
package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/stackyard-dev/stackyard/internal/dist"
)

const binDir = "/usr/local/bin"

// offline keeps Pulumi and the cloud SDKs from looking beyond the cluster.
var offline = []string{
	"PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
	"PULUMI_DISABLE_REGISTRY_RESOLVE=true", "AWS_EC2_METADATA_DISABLED=true",
}

// Each kind of image gives its settings, and its layers as tars.
var kinds = map[string]func() (v1.Config, [][]byte, error){"operator": operator, "runner": runner, "web": web}

func main() {
	if len(os.Args) != 4 || kinds[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: image operator|runner|web NAME ARCHIVE")
		os.Exit(2)
	}
	if err := write(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func write(kind, imageName, archive string) error {
	config, contents, err := kinds[kind]()
	if err != nil {
		return err
	}
	config.Env = append(config.Env, offline...)
	var layers []v1.Layer
	for _, content := range contents {
		// Compressing would take longer than all the rest.
		layers = append(layers, static.NewLayer(content, types.OCIUncompressedLayer))
	}
	image, err := dist.NewImage(runtime.GOARCH, config, layers...)
	if err != nil {
		return err
	}
	return dist.WriteImages(archive, imageName, image)
}

// operator is the image of a release.
func operator() (v1.Config, [][]byte, error) {
	binary, err := os.ReadFile("bin/stackyard")
	if err != nil {
		return v1.Config{}, nil, err
	}
	files, err := dist.Files(binary)
	return dist.Config(), [][]byte{files}, err
}

// runner is a user's image, which has everything but stackyard.
func runner() (config v1.Config, layers [][]byte, err error) {
	env := map[string]string{}
	for _, add := range []func(*layer){addBase, addFixture, addTestPrograms, addPostgres, addNode, addPython, addGo} {
		files := newLayer(env)
		add(files)
		content, err := files.finish()
		if err != nil {
			return config, nil, err
		}
		layers = append(layers, content)
	}
	config.User = "1000:1000"
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		config.Env = append(config.Env, variable+"="+env[variable])
	}
	return config, layers, nil
}

// web is what the web application starter deploys.
func web() (v1.Config, [][]byte, error) {
	files := newLayer(nil)
	addFixture(files)
	content, err := files.finish()
	return v1.Config{Entrypoint: []string{binDir + "/fixture"}}, [][]byte{content}, err
}

func addBase(l *layer) {
	l.folder("/tmp", 0o1777)
	l.folder(homeDir, 0o755)
	l.text("/etc/passwd", "root:x:0:0::/root:/bin/sh\nrunner:x:1000:1000::"+homeDir+":/bin/sh\n")
	l.setenv("PATH", binDir+":/usr/bin:/bin")
}

func addFixture(l *layer) { l.file("bin/e2e/fixture", binDir+"/fixture") }

// addPostgres keeps the paths of the install, which are built into it.
func addPostgres(l *layer) {
	prefix, err := filepath.EvalSymlinks(".tools/postgres")
	if l.check(err) {
		prefix, err = filepath.Abs(prefix)
		l.check(err)
	}
	for _, name := range []string{"bin/postgres", "bin/initdb", "lib/plpgsql.so", "lib/dict_snowball.so"} {
		l.program(filepath.Join(prefix, name), filepath.Join(prefix, name))
	}
	l.tree(filepath.Join(prefix, "share"), filepath.Join(prefix, "share"), "doc", "man", "info", "locale", "terminfo", "icu")
	l.link(binDir+"/postgres", filepath.Join(prefix, "bin", "postgres"))
	l.link(binDir+"/initdb", filepath.Join(prefix, "bin", "initdb"))
}

func addTestPrograms(l *layer) {
	l.file(".tools/plugins/pulumi-resource-probe", binDir+"/pulumi-resource-probe")
	l.program(l.find("sh"), "/bin/sh")
	l.program(l.find("env"), "/usr/bin/env")
	l.program(l.find("git"), binDir+"/git")
	l.program(l.ask(1, "git", "--exec-path")[0]+"/git-http-backend", binDir+"/git-http-backend")
}
