// Package stage prepares a runner's pod: it lays a source out as a workspace, and brings in the binary.
package stage

import (
	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// Request says which source to fetch into a runner's pod. Exactly one of ConfigMap, Git, Flux, Files and Folder is set.
// It may hold secrets.
type Request struct {
	ConfigMap *ConfigMap `json:"configMap,omitempty"`
	Git       *Git       `json:"git,omitempty"`
	Flux      *Flux      `json:"flux,omitempty"`
	// Files maps slash-separated paths to their text.
	Files map[string]string `json:"files,omitempty"`
	// Folder is the path of a program in the runner's image. It is linked to, not copied.
	Folder string `json:"folder,omitempty"`

	// Dir is the program's folder inside the source, which must exist. The whole source is laid out
	// in the target, so the program is at <target>/<Dir>.
	Dir string `json:"dir,omitempty"`
	// Link, if set, is a path outside the target at which to put a symbolic link to the program's folder.
	Link string `json:"link,omitempty"`
	// Optional turns a failure into a warning, for an operation that can do without its source.
	Optional bool `json:"optional,omitempty"`
}

// ConfigMap is a snapshot of a ConfigMap, mounted whole as a volume.
type ConfigMap struct {
	// Path is where it is mounted.
	Path   string                 `json:"path"`
	Layout source.ConfigMapLayout `json:"layout,omitzero"`
}

// Git is one commit of a remote repository.
type Git struct {
	URL         string          `json:"url"`
	Commit      string          `json:"commit"`
	Credentials git.Credentials `json:"credentials,omitzero"`
}

// Flux is the artifact in a Flux source's status.
type Flux struct {
	URL    string `json:"url"`
	Digest string `json:"digest"`
}
