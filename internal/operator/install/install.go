// Package install renders the manifests that put the operator in a cluster.
package install

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/util/validation"
)

// NamespaceDefault is where the operator runs, unless it is told otherwise.
const NamespaceDefault = "stackyard-system"

//go:embed crds/*.yaml operator.yaml.tmpl
var files embed.FS

// Options say where and how the operator runs.
type Options struct {
	Image, Namespace string
	// SingleNamespace confines the operator, and its permissions, to Namespace.
	SingleNamespace bool
	Replicas        int
	// PullSecrets name Secrets of Namespace.
	PullSecrets []string
	// Args are further flags of `stackyard operator`.
	Args []string
}

// Check reports an option that Kubernetes would refuse.
func (o Options) Check() error {
	switch {
	case len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return fmt.Errorf("%q cannot name a namespace: use up to 63 lower-case letters, digits and -", o.Namespace)
	case o.Image == "":
		return errors.New("pass --image: none is published, so build one with `make image IMAGE=NAME` and push it where the cluster can pull it")
	case slices.ContainsFunc(o.PullSecrets, func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 }):
		return fmt.Errorf("--image-pull-secret takes the name of a Secret in namespace %s", o.Namespace)
	case strings.ContainsAny(o.Image, " \t\n"):
		return fmt.Errorf("%q cannot name an image: give one such as registry.example.com/stackyard:1.0", o.Image)
	case o.Replicas < 1:
		return fmt.Errorf("%d replicas would run nothing: give 1 or more", o.Replicas)
	}
	return nil
}

// WriteCRDs writes the definitions of Stack and Program, and the admission policy that limits who may approve a plan.
func WriteCRDs(out io.Writer) error {
	names, err := fs.Glob(files, "crds/*.yaml")
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := files.ReadFile(name)
		if err != nil {
			return err
		}
		if _, err := out.Write(content); err != nil {
			return err
		}
	}
	return nil
}

// Write writes the CRDs, the operator and its permissions as one stream of YAML.
func Write(out io.Writer, options Options) error {
	if err := options.Check(); err != nil {
		return err
	}
	quote := func(text string) (string, error) {
		quoted, err := json.Marshal(text)
		return string(quoted), err
	}
	manifests, err := template.New("operator.yaml.tmpl").Funcs(template.FuncMap{"quote": quote}).ParseFS(files, "operator.yaml.tmpl")
	if err != nil {
		return err
	}
	if err := WriteCRDs(out); err != nil {
		return err
	}
	return manifests.Execute(out, options)
}
