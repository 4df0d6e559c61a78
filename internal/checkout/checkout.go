// Package checkout fetches a source, reads its program, and puts it in a folder where it can run.
package checkout

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// Checkout is one revision of a program.
type Checkout struct {
	Ref     source.Ref
	Tree    source.Tree
	Program *program.Program
	// Dir is where the program runs. Unless the program runs InPlace, it is empty until Place is called.
	Dir string

	// copy is the work folder that holds the whole tree.
	copy string
}

// Request names a program.
type Request struct {
	Ref source.Ref
	// Revision is empty to resolve Ref.
	Revision string
	// Project overrides the program's own name.
	Project string
	// DefaultProject names a program that has no name of its own. When empty, the source's name does.
	DefaultProject string
	// Holds keeps a fetched tree from being pruned. When nil, it is safe for cache.TimedHoldDuration.
	Holds *cache.Holds
}

// ProgramError is the failure of a source that was fetched, but holds no program that can be read.
type ProgramError struct{ error }

func (e ProgramError) Unwrap() error { return e.error }

// ParseHere reads a reference that a user typed in the working directory.
func ParseHere(text string) (source.Ref, error) {
	workingDir, err := os.Getwd()
	if err != nil {
		return source.Ref{}, err
	}
	return source.Parse(text, workingDir)
}

// Open fetches and reads a program. It writes only to the store of fetched sources.
func Open(ctx context.Context, dir home.Dir, request Request) (*Checkout, error) {
	limits, err := archive.LimitsFromEnv()
	if err != nil {
		return nil, err
	}
	// The reference is left out, since a sub-program's source may be a secret.
	defer activity.Begin("Fetching the source")()
	store := source.Store{Dir: dir.Sources(), Limits: limits, Holds: request.Holds}
	tree, err := store.Fetch(ctx, request.Ref, request.Revision)
	if err != nil {
		return nil, err
	}
	return load(request, tree)
}

func load(request Request, tree source.Tree) (*Checkout, error) {
	options := program.Options{Name: request.Project, FallbackName: request.DefaultProject}
	if options.FallbackName == "" {
		options.FallbackName = tree.Name
	}
	loaded, err := program.Load(tree.Path(), options)
	if err != nil {
		return nil, ProgramError{sourceError(request.Ref, tree, err)}
	}
	c := &Checkout{Ref: request.Ref, Tree: tree, Program: loaded}
	if c.InPlace() {
		c.Dir = loaded.Dir
	}
	return c, nil
}

// sourceError names the files of a fetched source by its reference, not by their place in the store.
func sourceError(ref source.Ref, tree source.Tree, err error) error {
	if ref.Kind == source.Folder {
		return err
	}
	text := strings.NewReplacer(tree.Path()+string(filepath.Separator), "", tree.Path(), "its folder").Replace(err.Error())
	return fmt.Errorf("%s: %s", ref, text)
}

// InPlace reports whether the program runs in the user's own folder.
func (c *Checkout) InPlace() bool { return c.Ref.Kind == source.Folder && !c.Program.IsTemplate }

// Warnings returns the warnings from fetching and reading the program.
func (c *Checkout) Warnings() []string { return slices.Concat(c.Tree.Warnings, c.Program.Warnings) }

// Place renders the program's tree into workDir, unless it runs in place.
// The caller keeps other processes out of workDir meanwhile.
func (c *Checkout) Place(workDir string) error {
	if c.Dir != "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(workDir), 0o700); err != nil {
		return err
	}
	if err := c.Program.Render(c.Tree.Root, workDir); err != nil {
		return sourceError(c.Ref, c.Tree, err)
	}
	c.copy, c.Dir = workDir, filepath.Join(workDir, filepath.FromSlash(c.Tree.Dir))
	return nil
}

// Neighbour opens another program of a fetched tree, by a path relative to this one.
func (c *Checkout) Neighbour(relative string) (*Checkout, error) {
	tree := source.Tree{Root: c.Tree.Root, Dir: path.Join(c.Tree.Dir, relative), Revision: c.Tree.Revision, Identity: c.Tree.Identity}
	tree.Name = path.Base(path.Join(c.Tree.Name, relative))
	if !filepath.IsLocal(tree.Dir) {
		return nil, fmt.Errorf("%s leads out of %s: a relative source must stay inside its repository or archive", relative, c.Ref)
	}
	if info, err := os.Stat(tree.Path()); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("there is no folder %s beside the program in %s", relative, c.Ref)
	}
	return load(Request{Ref: c.Ref}, tree)
}

// PlaceBeside sets the program to run in the work folder of other, a placed program of the same tree. It returns false
// if the program needs a rendering of its own.
func (c *Checkout) PlaceBeside(other *Checkout) bool {
	// A template's rendering reaches into any subfolder that has no manifest.
	if c.Tree.Root != other.Tree.Root || c.Program.IsTemplate || c.Program.ManifestPath == "" || other.copy == "" {
		return false
	}
	c.copy, c.Dir = other.copy, filepath.Join(other.copy, filepath.FromSlash(c.Tree.Dir))
	return true
}
