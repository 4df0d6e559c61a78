// Image writes the images that the end-to-end tests run, as archives, out of this machine's own files.
// It needs no Docker and no registry. It runs at the top of the repository:
//
//	image operator|runner NAME ARCHIVE
package main

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const binDir = "/usr/local/bin"

// A part adds files to a layer of its own.
type part func(*layer)

var images = map[string]struct {
	parts      []part
	user       string
	entrypoint []string
}{
	// As the Dockerfile makes it.
	"operator": {[]part{addBase, addStackyard}, "1000:1000", []string{"stackyard"}},
	// A user's image, which has everything but stackyard.
	"runner": {[]part{addBase, addTestPrograms, addNode, addPython, addGo}, "1000:1000", nil},
}

func main() {
	if len(os.Args) != 4 || images[os.Args[1]].parts == nil {
		fmt.Fprintln(os.Stderr, "usage: image operator|runner NAME ARCHIVE")
		os.Exit(2)
	}
	if err := write(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func write(kind, imageName, archive string) error {
	tag, err := name.NewTag(imageName)
	if err != nil {
		return err
	}
	env := map[string]string{}
	var layers []v1.Layer
	for _, add := range images[kind].parts {
		files := newLayer(env)
		add(files)
		content, err := files.finish()
		if err != nil {
			return err
		}
		// Compressing would take longer than all the rest.
		layers = append(layers, static.NewLayer(content, types.DockerUncompressedLayer))
	}
	config := v1.Config{User: images[kind].user, Entrypoint: images[kind].entrypoint}
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		config.Env = append(config.Env, variable+"="+env[variable])
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err == nil {
		image, err = mutate.AppendLayers(image, layers...)
	}
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, image)
}

func addBase(l *layer) {
	l.folder("/tmp", 0o1777)
	l.folder(homeDir, 0o755)
	l.text("/etc/passwd", "root:x:0:0::/root:/bin/sh\nrunner:x:1000:1000::"+homeDir+":/bin/sh\n")
	l.setenv(
		"PATH", binDir+":/usr/bin:/bin",
		"PULUMI_SKIP_UPDATE_CHECK", "true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE", "true", "AWS_EC2_METADATA_DISABLED", "true",
	)
}

func addStackyard(l *layer) { l.file("bin/stackyard", binDir+"/stackyard") }

func addTestPrograms(l *layer) {
	l.file(".tools/plugins/pulumi-resource-probe", binDir+"/pulumi-resource-probe")
	l.file("bin/e2e/fixture", binDir+"/fixture")
	l.program(l.find("sh"), "/bin/sh")
	l.program(l.find("env"), "/usr/bin/env")
	l.program(l.find("git"), binDir+"/git")
	l.program(l.ask(1, "git", "--exec-path")[0]+"/git-http-backend", binDir+"/git-http-backend")
}
