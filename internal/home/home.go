// Package home names the folders under STACKYARD_HOME.
package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Dir is the absolute path of a home folder.
type Dir string

// Find returns STACKYARD_HOME, or ~/.stackyard. It creates nothing.
func Find() (Dir, error) {
	path := os.Getenv("STACKYARD_HOME")
	if path == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no home folder (%w): set STACKYARD_HOME", err)
		}
		path = filepath.Join(user, ".stackyard")
	}
	path, err := filepath.Abs(path)
	return Dir(path), err
}

// State is the default backend.
func (d Dir) State() string { return d.join("state") }

// Keys holds generated passphrases.
func (d Dir) Keys() string { return d.join("keys") }

// Files is where File resources live.
func (d Dir) Files() string { return d.join("files") }

// Dependencies holds the pins of programs with no lock file. It is outside the cache, since pins cannot be recomputed.
func (d Dir) Dependencies() string { return d.join("dependencies") }

// Cache holds all that can be fetched or built again.
func (d Dir) Cache() string { return d.join("cache") }

// Portal holds the portal's database, its key, and the output of runs in progress.
func (d Dir) Portal() string { return d.join("portal") }

// Sources holds fetched trees by revision.
func (d Dir) Sources() string {
	return cmp.Or(os.Getenv(OwnSourcesVariable), d.join("cache", "sources"))
}

// OwnSourcesVariable gives a confined runner a folder of its own for Sources, since the shared one has every template.
const OwnSourcesVariable = "STACKYARD_RUNNER_SOURCES"

// IsConfined reports whether this process can reach only its own part of the cache.
func IsConfined() bool { return os.Getenv(OwnSourcesVariable) != "" }

// Builds holds schemas, generated SDKs, node_modules, virtual environments, Go binaries and records of installs.
func (d Dir) Builds() string {
	if shared := os.Getenv(SharedBuildsVariable); shared != "" {
		// A build can be read only by the user who made it.
		return fmt.Sprint(shared, "-", os.Getuid())
	}
	return d.join("cache", "builds")
}

// SharedBuildsVariable puts a Job's Builds on a volume that outlives its pod.
const SharedBuildsVariable = "STACKYARD_RUNNER_BUILDS"

// DerivedKeys holds the keys derived from generated passphrases, encrypted.
func (d Dir) DerivedKeys() string { return d.join("cache", "keys") }

// Ledgers holds what the plugin processes of each running Pulumi CLI share.
func (d Dir) Ledgers() string { return d.join("cache", "ledgers") }

// Works holds a folder for each project, and in that the Work of each of its stacks.
func (d Dir) Works() string { return d.join("cache", "work") }

// Work is where a stack's templates and fetched sources are rendered.
func (d Dir) Work(project, stack string) string { return filepath.Join(d.Works(), project, stack) }

// Folders names all that Stackyard puts at the top of a home folder.
func Folders() []string {
	var d Dir
	return []string{d.State(), d.Keys(), d.Files(), d.Dependencies(), d.Cache(), d.Portal()}
}

func (d Dir) join(parts ...string) string {
	return filepath.Join(append([]string{string(d)}, parts...)...)
}

// Caches reports whether path lies inside the cache.
func (d Dir) Caches(path string) bool {
	return strings.HasPrefix(path, d.Cache()+string(filepath.Separator))
}
