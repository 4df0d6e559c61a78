// Package pack turns a program's folder into a Kubernetes ConfigMap.
package pack

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

const (
	// maxBytes is what the API server allows for all of a ConfigMap's values.
	maxBytes = 1 << 20
	// maxApplyBytes is the limit on annotations, less room for the annotation's name and the namespace. Client-side
	// apply keeps a copy of the object in an annotation.
	maxApplyBytes = 256<<10 - 256

	maxNamed = 8
)

// Target names the ConfigMap.
type Target struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// Check reports whether Kubernetes would accept the names.
func (t Target) Check() error {
	switch {
	case t.Name == "":
		return errors.New("the ConfigMap needs a name; give one with --name")
	case len(validation.IsDNS1123Subdomain(t.Name)) > 0:
		return fmt.Errorf("%q cannot name a ConfigMap; use up to 253 lower-case letters, digits, - and ., with a letter or digit at each end", t.Name)
	case t.Namespace != "" && len(validation.IsDNS1123Label(t.Namespace)) > 0:
		return fmt.Errorf("%q cannot name a namespace; use up to 63 lower-case letters, digits and -, with a letter or digit at each end", t.Namespace)
	}
	return nil
}

// Packed is a program as a ConfigMap.
type Packed struct {
	// Manifest is one YAML document. It depends on nothing but the target and the packed files'
	// paths, content and executable bits.
	Manifest []byte
	// Notes are sentences about what was left out, and about how to apply a large manifest.
	Notes []string
}

type configMap struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   Target            `json:"metadata"`
	Data       map[string]string `json:"data,omitempty"`
	BinaryData map[string][]byte `json:"binaryData,omitempty"`
}

// Folder packs the program in dir. Each file becomes a readable key if that loses nothing. Otherwise all files go into
// an archive under [source.PackedKey].
func Folder(dir string, target Target) (Packed, error) {
	if err := target.Check(); err != nil {
		return Packed{}, err
	}
	found, err := collect(dir)
	if err != nil {
		return Packed{}, err
	}
	object := configMap{APIVersion: "v1", Kind: "ConfigMap", Metadata: target}
	if err := object.fill(found.entries); err != nil {
		return Packed{}, fmt.Errorf("%s: %w", dir, err)
	}
	var packed Packed
	if len(found.leftOut) > 0 {
		packed.Notes = append(packed.Notes, "left out "+suggest.Some(found.leftOut, maxNamed))
	}
	applied, err := json.Marshal(object)
	if err != nil {
		return Packed{}, err
	}
	if len(applied) > maxApplyBytes {
		packed.Notes = append(packed.Notes, fmt.Sprintf("the manifest takes %s, and plain `kubectl apply` fails above 256 KiB; "+
			"use `kubectl apply --server-side` or `kubectl create`", humanize.IBytes(uint64(len(applied)))))
	}
	packed.Manifest, err = yaml.JSONToYAML(applied)
	return packed, err
}

func (c *configMap) fill(entries []entry) error {
	if err := requireProgram(entries); err != nil {
		return err
	}
	c.Data, c.BinaryData = map[string]string{}, map[string][]byte{}
	if fitsOneKeyPerFile(entries) {
		// Empty the archive's key explicitly. `kubectl apply` keeps keys that it did not write, and an earlier archive
		// would hide these files.
		c.BinaryData[source.PackedKey] = []byte{}
		for _, file := range entries {
			if isPlainText(file.content) {
				c.Data[file.path] = string(file.content)
			} else {
				c.BinaryData[file.path] = file.content
			}
		}
		return nil
	}
	archive, err := compress(entries)
	if err != nil {
		return err
	}
	if len(archive) > maxBytes {
		return errTooLarge(fmt.Sprintf("it compresses to %s", humanize.IBytes(uint64(len(archive)))), entries)
	}
	c.BinaryData[source.PackedKey] = archive
	return nil
}

// fitsOneKeyPerFile reports whether the entries are all plain top-level files with valid key names, and small enough.
func fitsOneKeyPerFile(entries []entry) bool {
	total := 0
	for _, file := range entries {
		if file.kind != plainFile || file.path == source.PackedKey || len(validation.IsConfigMapKey(file.path)) > 0 {
			return false
		}
		total += len(file.content)
	}
	return total <= maxBytes
}

// isPlainText reports whether content passes through every YAML and JSON tool unchanged.
func isPlainText(content []byte) bool {
	return utf8.Valid(content) && !strings.ContainsFunc(string(content), func(r rune) bool {
		return !unicode.IsGraphic(r) && r != '\n' && r != '\r' && r != '\t'
	})
}

func errTooLarge(problem string, entries []entry) error {
	bySize := slices.Clone(entries)
	slices.SortStableFunc(bySize, func(a, b entry) int { return cmp.Compare(b.size, a.size) })
	var largest []string
	for _, file := range bySize[:min(len(bySize), 3)] {
		largest = append(largest, fmt.Sprintf("%s (%s)", file.path, humanize.IBytes(uint64(file.size))))
	}
	return fmt.Errorf("%s, and a ConfigMap holds at most 1 MiB; its largest files are %s; "+
		"name those that the program does not need in .pulumiignore, or use a git or Flux source", problem, strings.Join(largest, ", "))
}
