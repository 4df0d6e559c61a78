package catalog

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// file is what a catalog file says, before any source is read.
type file struct {
	// Catalog has no Templates.
	Catalog
	entries []*entry
	// references and external are for Check, which can look beyond the file.
	references []reference
	external   []externalSetting
}

const builtInName = "the built-in catalog"

// The kinds of reference. Only Check can verify the last two.
const (
	kindTeam      = "team"
	kindTarget    = "target"
	kindTemplate  = "template"
	kindParameter = "parameter"
	kindPath      = "path"
)

// reference is a name in the file of something that should exist.
type reference struct {
	kind, name string
	line       int
}

// externalSetting is a setting that comes from the server's environment or disk.
type externalSetting struct {
	Setting
	line int
}

// readText gives the text of a catalog file, or of the built-in one for "".
func readText(path string) ([]byte, []Finding) {
	if path == "" {
		return starterCatalog, nil
	}
	text, err := program.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("there is no such file; check the path")
	}
	if err != nil {
		return nil, []Finding{findingOf(path, err)}
	}
	return text, nil
}

var linePattern = regexp.MustCompile(`^:(\d+): `)

// findingOf converts an error, taking the line number from a "file:line: " prefix if there is one.
func findingOf(path string, err error) Finding {
	f := Finding{Severity: Error, File: path, Message: err.Error()}
	if rest, ok := strings.CutPrefix(f.Message, path); ok {
		if match := linePattern.FindStringSubmatch(rest); match != nil {
			f.Line, _ = strconv.Atoi(match[1])
			f.Message = rest[len(match[0]):]
		}
	}
	return f
}

// laterDocumentPattern finds a second YAML document, which the parser would ignore along with any restrictions in it.
var laterDocumentPattern = regexp.MustCompile(`(?m)^[^#%\s-].*\n(?:.*\n)*?(---)[ \t]*(?:#.*)?\n(?:[ \t]*(?:#.*)?\n)*[ \t]*[^#\s]`)

// parseFile reads the text of the catalog file at path. The file is nil if any of the findings is an error.
func parseFile(path string, text []byte) (*file, []Finding) {
	r := &reader{file: cmp.Or(path, builtInName)}
	root, err := program.ParseMapping(r.file, text)
	if err == nil {
		r.baseDir, err = filepath.Abs(filepath.Dir(path))
	}
	if err != nil {
		return nil, []Finding{findingOf(r.file, err)}
	}
	if span := laterDocumentPattern.FindSubmatchIndex(text); span != nil {
		return nil, []Finding{{
			Severity: Error, File: r.file, Line: 1 + strings.Count(string(text[:span[2]]), "\n"),
			Message: "a catalog is one YAML document; remove this `---`",
		}}
	}

	f := &file{}
	r.object(value{root, "the catalog"}, keys{
		"$schema":   func(v value) { r.text(v) },
		"templates": into(&f.entries, listOf(r, r.entry(r.uniqueName(kindTemplate), path == ""))),
		"admins":    into(&f.Admins, listOf(r, r.groupOrPerson)),
		"teams":     into(&f.Teams, listOf(r, r.team(r.uniqueName(kindTeam)))),
		"targets":   into(&f.Targets, listOf(r, r.target(r.uniqueName(kindTarget)))),
		"webhooks":  into(&f.Webhooks, listOf(r, r.webhook(r.uniqueName("webhook")))),
		"mirror":    into(&f.Mirror, r.mirror),
	}, "templates")
	if len(f.Teams) == 0 {
		f.Teams = []*Team{{Name: Default, Members: map[string][]Right{}}}
	}
	if len(f.Targets) == 0 {
		f.Targets = []*Target{defaultTarget(path == "")}
	}
	f.references, f.external = r.references, r.external
	r.checkReferences(f)
	slices.SortStableFunc(r.findings, func(a, b Finding) int { return a.Line - b.Line })
	if joinErrors(r.findings) != nil {
		return nil, r.findings
	}
	return f, r.findings
}

// referenceTo reads the name of something that the file must define, and notes it for checkReferences.
func (r *reader) referenceTo(kind string) func(value) string {
	return func(v value) string {
		if r.name(v) != "" {
			r.references = append(r.references, reference{kind, v.Value, v.Line})
		}
		return v.Value
	}
}

func (r *reader) checkReferences(f *file) {
	defined := map[string][]string{}
	for _, team := range f.Teams {
		defined[kindTeam] = append(defined[kindTeam], team.Name)
	}
	for _, target := range f.Targets {
		defined[kindTarget] = append(defined[kindTarget], target.Name)
	}
	for _, e := range f.entries {
		defined[kindTemplate] = append(defined[kindTemplate], e.Name)
	}
	// An entry with no name publishes whatever its source holds, so template names cannot be checked here.
	unknowable := slices.Contains(defined[kindTemplate], "")
	for _, ref := range r.references {
		isKnown := ref.kind == kindTeam || ref.kind == kindTarget || ref.kind == kindTemplate && !unknowable
		if isKnown && !slices.Contains(defined[ref.kind], ref.name) {
			r.add(Error, ref.line, "there is no %s named %s; %s", ref.kind, ref.name, suggestion(ref.name, defined[ref.kind]))
		}
	}
}
