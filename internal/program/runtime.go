package program

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const runtimeYAML = "yaml"

// runtimeNamePattern admits any runtime that could have a language plugin.
var runtimeNamePattern = regexp.MustCompile(`^[a-z0-9]+([_.-][a-z0-9]+)*$`)

// runtimeMistakes are names that people give a runtime, and that no language plugin has.
var runtimeMistakes = map[string]string{
	"yml": runtimeYAML, "json": runtimeYAML, "golang": "go", "py": "python", "python3": "python",
	"node": "nodejs", "node.js": "nodejs", "js": "nodejs", "javascript": "nodejs", "ts": "nodejs", "typescript": "nodejs",
	"c#": "dotnet", "csharp": "dotnet", "f#": "dotnet", "fsharp": "dotnet", ".net": "dotnet",
}

// runtimeMarkers are the file names that give a runtime away.
var runtimeMarkers = map[string][]string{
	"dotnet":    {"*.csproj", "*.fsproj", "*.vbproj"},
	"go":        {"go.mod"},
	"java":      {"pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"},
	"nodejs":    {"package.json"},
	"python":    {"__main__.py", "requirements.txt", "pyproject.toml"},
	runtimeYAML: {"Main.yaml", "Main.json"},
}

// chooseRuntime returns the runtime that the manifest names, or else the only
// one that the files suggest.
func chooseRuntime(dir string, manifest *document) (string, error) {
	declared := field(manifest.root, "runtime")
	if isMapping(declared) {
		declared = field(declared, "name")
	}
	if !isNull(declared) && !isScalar(declared) {
		return "", manifest.errorf(declared, "`runtime` must be a name such as nodejs, or a mapping with name and options")
	}
	if name := textOf(declared); name != "" {
		if meant := runtimeMistakes[strings.ToLower(name)]; meant != "" {
			return "", manifest.errorf(declared, "%q is not a runtime; write %s", name, meant)
		}
		if !runtimeNamePattern.MatchString(name) {
			return "", manifest.errorf(declared, "%q is not a runtime; write a lower-case name such as nodejs or python", name)
		}
		return name, nil
	}
	evidence := runtimeEvidence(dir, mainDir(dir, manifest.root))
	for _, key := range []string{"resources", "outputs", "variables"} {
		if field(manifest.root, key) != nil {
			evidence[runtimeYAML] = append(evidence[runtimeYAML], fmt.Sprintf("`%s` in %s", key, filepath.Base(manifest.path)))
		}
	}
	names := slices.Sorted(maps.Keys(evidence))
	switch len(names) {
	case 0:
		return "", noRuntimeError(dir)
	case 1:
		return names[0], nil
	}
	candidates := make([]string, len(names))
	for i, name := range names {
		candidates[i] = fmt.Sprintf("%s (%s)", name, strings.Join(evidence[name], ", "))
	}
	return "", fmt.Errorf("the runtime of %s could be %s; choose one in its Pulumi.yaml, such as `runtime: %s`",
		dir, strings.Join(candidates, " or "), names[0])
}

// runtimeEvidence maps each runtime to the files in dir and main that suggest it.
func runtimeEvidence(dir, main string) map[string][]string {
	evidence := map[string][]string{}
	for _, folder := range slices.Compact([]string{dir, main}) {
		files, _ := os.ReadDir(folder) // a folder that cannot be read suggests nothing
		for _, file := range files {
			if runtime := runtimeMarkedBy(file.Name()); runtime != "" && !file.IsDir() {
				name, _ := filepath.Rel(dir, filepath.Join(folder, file.Name())) // both are absolute
				evidence[runtime] = append(evidence[runtime], name)
			}
		}
	}
	return evidence
}

// IsMarker reports whether a file of this name makes its folder a program.
func IsMarker(fileName string) bool {
	ext, named := strings.CutPrefix(fileName, "Pulumi")
	return named && slices.Contains(manifestExtensions, ext) || runtimeMarkedBy(fileName) != ""
}

func runtimeMarkedBy(fileName string) string {
	for runtime, patterns := range runtimeMarkers {
		for _, pattern := range patterns {
			if matched, _ := filepath.Match(pattern, fileName); matched {
				return runtime
			}
		}
	}
	return ""
}

func noRuntimeError(dir string) error {
	const lookedFor = "package.json, __main__.py, requirements.txt, pyproject.toml, go.mod, pom.xml, " +
		"Gradle build, .NET project or Main.yaml"
	if manifest := findManifest(dir); manifest != "" {
		return fmt.Errorf("%s has no `runtime`, and there is no %s to tell it from; add one, such as `runtime: yaml`",
			manifest, lookedFor)
	}
	children, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var programs []string
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		if !strings.HasPrefix(child.Name(), ".") && (findManifest(path) != "" || len(runtimeEvidence(path, path)) > 0) {
			programs = append(programs, child.Name())
		}
	}
	if len(programs) > 0 {
		return fmt.Errorf("%s is not a Pulumi program, but has programs in its folders; name one of them: %s",
			dir, strings.Join(programs, ", "))
	}
	return fmt.Errorf("no Pulumi program in %s: it has no Pulumi.yaml, %s", dir, lookedFor)
}
