package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The pods have no route out, so each toolchain comes with a cache from which it installs Pulumi's SDK.

func addNode(l *layer) {
	l.program(l.ask(1, "node", "--print", "process.execPath")[0], binDir+"/node")
	l.tree(filepath.Join(l.find("npm"), "..", ".."), "/usr/local/lib/npm", "docs", "man")
	l.link(binDir+"/npm", "/usr/local/lib/npm/bin/npm-cli.js")
	l.tree(".tools/e2e-npm/cache/_cacache", homeDir+"/.npm/_cacache")
	// The cache's keys are addresses.
	l.setenv("npm_config_offline", "true", "npm_config_registry", l.ask(1, "npm", "config", "get", "registry")[0])
}

func addPython(l *layer) {
	answers := l.ask(3, "python3", "-c", `import os, sys, sysconfig
print(os.path.realpath(sys.executable), sysconfig.get_path("stdlib"), sysconfig.get_config_var("WHEEL_PKG_DIR") or "", sep="\n")`)
	python, standardLibrary, pipWheels := answers[0], answers[1], answers[2]
	l.program(python, python)
	l.link(binDir+"/python3", python)
	l.tree(standardLibrary, standardLibrary, "site-packages", "test", "idlelib", "tkinter", "_tkinter.*", "config-*", "*.opt-?.pyc")
	if pipWheels != "" { // where Debian keeps them
		l.tree(pipWheels, pipWheels)
	}
	modules, _ := filepath.Glob(filepath.Join(standardLibrary, "lib-dynload", "*.so"))
	for _, library := range l.libraries(append(modules, python)...) {
		// Wheels are linked against these parts of the C library, which Python itself may not be.
		for _, name := range []string{"librt.so.1", "libpthread.so.0", "libdl.so.2"} {
			if part := filepath.Join(filepath.Dir(library), name); exists(part) {
				l.file(part, part)
			}
		}
	}
	l.tree(".tools/wheels", "/usr/local/share/wheels")
	l.setenv("PIP_NO_INDEX", "1", "PIP_FIND_LINKS", "/usr/local/share/wheels", "PIP_COMPILE", "0", "LANG", "C.UTF-8")
}

type goPackage struct {
	Dir, Export                         string
	GoFiles, SFiles, HFiles, EmbedFiles []string
	SysoFiles                           []string
	Module                              *struct {
		Main       bool
		Dir, GoMod string
	}
}

// addGo takes only the packages that the Go example imports. They keep their paths, on which the
// build cache's keys depend, so a pod compiles nothing but the example.
func addGo(l *layer) {
	answers := l.ask(4, "go", "env", "GOROOT", "GOTOOLDIR", "GOMODCACHE", "GOCACHE")
	root, tools, modules, cache := answers[0], answers[1], answers[2], answers[3]
	keep := func(dir string, names ...string) {
		for _, name := range names {
			if file := filepath.Join(dir, name); exists(file) {
				l.file(file, file)
			}
		}
	}
	keep(root, "bin/go", "VERSION", "go.env", "src/go.mod", "src/vendor/modules.txt")
	keep(tools, "asm", "compile", "link")
	l.tree(filepath.Join(root, "pkg", "include"), filepath.Join(root, "pkg", "include"))
	l.link(binDir+"/go", filepath.Join(root, "bin", "go"))

	compiled := map[string]bool{}
	listing := json.NewDecoder(strings.NewReader(strings.Join(l.ask(1, "go", "list", "-C", "examples/go", "-deps", "-export", "-json", "."), "\n")))
	for listing.More() {
		var p goPackage
		if !l.check(listing.Decode(&p)) {
			return
		}
		if p.Module != nil && p.Module.Main {
			continue
		}
		keep(p.Dir, slices.Concat(p.GoFiles, p.SFiles, p.HFiles, p.SysoFiles, p.EmbedFiles)...)
		compiled[p.Export] = true
		if p.Module != nil {
			download := strings.TrimSuffix(p.Module.GoMod, ".mod")
			keep(p.Module.Dir, "go.mod")
			keep("", download+".mod", download+".info", download+".ziphash")
		}
	}
	addGoCache(l, cache, compiled)
	l.setenv("GOROOT", root, "GOMODCACHE", modules, "GOPROXY", "off", "GOSUMDB", "off", "GOTOOLCHAIN", "local", "CGO_ENABLED", "0")
}

// addGoCache copies the compiled files, and the entries that lead to them.
func addGoCache(l *layer, cache string, compiled map[string]bool) {
	// Go touches an old entry when it uses it, and the pod's file system would then copy the whole file.
	l.modTime = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	entries, _ := filepath.Glob(filepath.Join(cache, "??", "*-a"))
	for _, entry := range entries {
		content, _ := os.ReadFile(entry)
		fields := strings.Fields(string(content)) // version, action, output, size and time
		if len(fields) < 3 || len(fields[2]) < 2 {
			continue
		}
		if output := filepath.Join(cache, fields[2][:2], fields[2]+"-d"); compiled[output] {
			l.file(entry, homeDir+"/.cache/go-build"+entry[len(cache):])
			l.file(output, homeDir+"/.cache/go-build"+output[len(cache):])
		}
	}
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
