package program

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

const (
	maxNameLength = 100
	reservedName  = "pulumi"
)

// ValidateName reports why project cannot be the name of a new project.
func ValidateName(project string) error {
	if err := validateExistingName(project); err != nil {
		return err
	}
	if isReserved(project) {
		return fmt.Errorf("the project name %q is reserved: it may not be \"pulumi\" or start with \"pulumi.\"", project)
	}
	return nil
}

// validateExistingName allows reserved names, as Pulumi does for a project that
// already has one.
func validateExistingName(project string) error {
	err := tokens.ValidateProjectName(project)
	if project == "." || project == ".." {
		err = errors.New("it would be read as a folder")
	}
	if err != nil {
		return fmt.Errorf("invalid project name %q: %w", project, err)
	}
	return nil
}

func isReserved(project string) bool {
	first, _, _ := strings.Cut(project, ".")
	return strings.EqualFold(first, reservedName)
}

var invalidNameCharacters = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// validName makes a project name of any text, such as a folder's name.
func validName(text string) string {
	if ValidateName(text) == nil {
		return text
	}
	name := strings.Trim(invalidNameCharacters.ReplaceAllString(text, "-"), "-.")
	if isReserved(name) {
		first, rest, _ := strings.Cut(name, ".")
		name = first + "-" + cmp.Or(rest, "project")
	}
	return cmp.Or(name[:min(len(name), maxNameLength)], "project")
}

func (p *Program) chooseName(manifest *document, opts Options) error {
	node := field(manifest.root, "name")
	if !isNull(node) && !isScalar(node) {
		return manifest.errorf(node, "`name` must be text")
	}
	literal := textOf(node)
	if hasPlaceholder(literal) {
		literal = ""
	}
	switch {
	case opts.Name != "" && opts.Name != literal:
		// `pulumi:tags` and its like belong to the engine, whatever the project was called.
		if literal != reservedName {
			p.formerName = literal
		}
		p.values.project = opts.Name
		return ValidateName(opts.Name)
	case literal != "":
		if err := validateExistingName(literal); err != nil {
			return manifest.errorf(node, "%w", err)
		}
		p.values.project = literal
	default:
		p.values.project = validName(cmp.Or(opts.FallbackName, filepath.Base(p.Dir)))
	}
	return nil
}

// ParseKey returns the full key for text as a user or a manifest spells it:
// `size` for the project's own, `aws:region`, or the legacy `aws:config:region`.
func ParseKey(project, text string) (config.Key, error) {
	parts := strings.Split(text, ":")
	switch {
	case len(parts) == 1:
		parts = []string{project, text}
	case len(parts) == 3 && parts[1] == "config":
		parts = []string{parts[0], parts[2]}
	}
	if parts[0] == projectPlaceholder {
		parts[0] = project
	}
	if len(parts) != 2 || parts[0] == "" || parts[1] == "" || strings.Contains(parts[0], ":") {
		return config.Key{}, fmt.Errorf(
			"%q is not a config key; write NAME or NAMESPACE:NAME, such as size or aws:region", text)
	}
	return config.MustMakeKey(parts[0], parts[1]), nil
}

// IsRenamed reports whether the project has another name than its manifest gives it.
func (p *Program) IsRenamed() bool { return p.formerName != "" }

// Key returns the full key of one of p's parameters. A namespace that is
// ${PROJECT}, or the manifest's own name, follows the project's final name.
func (p *Program) Key(param Parameter) config.Key {
	key, _ := p.parseKey(param.Key) // Load has refused any key that does not parse
	return key
}

func (p *Program) parseKey(text string) (config.Key, error) {
	if p.IsTemplate {
		text = p.values.inName(text)
	}
	key, err := ParseKey(p.values.project, text)
	if err == nil && key.Namespace() == p.formerName {
		key = config.MustMakeKey(p.values.project, key.Name())
	}
	return key, err
}
