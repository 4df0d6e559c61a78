package component

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/checkout"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/source"
)

const maxDepthDefault = 16

// Resolver finds sub-programs for a whole operation, so that its update gets the revisions that its preview did.
type Resolver struct {
	Home home.Dir
	// Root gives the program at the top, which the first relative source starts from.
	Root   func() (*checkout.Checkout, error)
	Ledger Ledger
	// Holds keeps fetched trees and work folders from being pruned.
	Holds *cache.Holds
	// Launchers are told which source each work folder was rendered from.
	Launchers *language.Launchers
	// Reserve, if set, is called before anything is rendered into a stack's work folder.
	Reserve func() error

	opened memo[*checkout.Checkout]
	placed memo[struct{}]
	// subPrograms maps each Scope to the *subProgram that last ran in it. folders has the folders of the scopes in
	// which none has run.
	subPrograms sync.Map
	folders     memo[string]
	// nulls has the *exportedNulls of each Scope.
	nulls sync.Map
}

// memo computes each key's value once, and makes concurrent callers wait for it.
type memo[T any] struct{ values sync.Map }

func (m *memo[T]) get(key string, compute func() (T, error)) (T, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(compute))
	return once.(func() (T, error))()
}

// forgetFailures lets the next caller of each key that has failed try again.
func (m *memo[T]) forgetFailures() {
	for key, once := range m.values.Range {
		if _, err := once.(func() (T, error))(); err != nil {
			m.values.Delete(key)
		}
	}
}

// callChain is a sub-program and its callers, the root first.
type callChain []*checkout.Checkout

func (l callChain) program() *checkout.Checkout { return l[len(l)-1] }

// follow opens a chain of sources, each relative to the program before it.
func (r *Resolver) follow(ctx context.Context, sources []string) (callChain, error) {
	root, err := r.Root()
	if err != nil {
		return nil, err
	}
	return r.followFrom(ctx, root, sources)
}

func (r *Resolver) followFrom(ctx context.Context, root *checkout.Checkout, sources []string) (callChain, error) {
	chain := callChain{root}
	for i, text := range sources {
		next, err := r.open(ctx, chain.program(), text)
		if err != nil {
			return nil, err
		}
		for _, caller := range chain {
			if sameFolder(caller.Program.Dir, next.Program.Dir) {
				return nil, fmt.Errorf("the programs run each other in a cycle: %s", append(chain, next).describe(sources[:i+1]))
			}
		}
		chain = append(chain, next)
	}
	return chain, nil
}

func sameFolder(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (l callChain) describe(sources []string) string {
	links := []string{l[0].Program.Name()}
	for i, text := range sources {
		links = append(links, fmt.Sprintf("%s (%s)", l[i+1].Program.Name(), displaySource(text, l[i].Program.Dir)))
	}
	return strings.Join(links, " -> ")
}

// displaySource is a source as its program wrote it, but without any credentials.
func displaySource(text, baseDir string) string {
	if ref, err := source.Parse(text, baseDir); err == nil && !ref.IsLocal() {
		return ref.String()
	}
	return text
}

func (l callChain) checkDepth(depth int, sources []string) error {
	limit := maxDepthDefault
	if text := os.Getenv("STACKYARD_MAX_NESTING"); text != "" {
		var err error
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 {
			return fmt.Errorf("STACKYARD_MAX_NESTING is %q: give a number of at least 1", text)
		}
	}
	if depth > limit {
		return fmt.Errorf("sub-programs nest more than %d deep (STACKYARD_MAX_NESTING): %s", limit, l.describe(sources))
	}
	return nil
}

func (r *Resolver) open(ctx context.Context, caller *checkout.Checkout, text string) (*checkout.Checkout, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("source is empty: name a folder, a git repository, an archive or an OCI artifact")
	}
	ref, err := source.Parse(text, caller.Program.Dir)
	if err != nil {
		return nil, err
	}
	if ref.Kind == source.Folder && caller.Ref.Kind != source.Folder && !filepath.IsAbs(text) {
		return r.opened.get(caller.Ref.Key()+"\x00"+filepath.Join(caller.Tree.Dir, text), func() (*checkout.Checkout, error) {
			return caller.Neighbour(text)
		})
	}
	return r.fetch(ctx, ref)
}

// Peek reads the program that text names from baseDir, at the revision that it will run at.
func (r *Resolver) Peek(ctx context.Context, text, baseDir string) (*checkout.Checkout, error) {
	ref, err := source.Parse(text, baseDir)
	if err != nil {
		return nil, err
	}
	return r.fetch(ctx, ref)
}

func (r *Resolver) fetch(ctx context.Context, ref source.Ref) (*checkout.Checkout, error) {
	return r.opened.get(ref.Key(), func() (opened *checkout.Checkout, err error) {
		open := func(revision string) (string, error) {
			if opened, err = checkout.Open(ctx, r.Home, checkout.Request{Ref: ref, Revision: revision, Holds: r.Holds}); err != nil {
				return "", err
			}
			return opened.Tree.Revision, nil
		}
		if ref.Kind == source.Folder {
			_, err = open("")
		} else {
			err = r.Ledger.pin(ctx, ref.Key(), open)
		}
		return opened, err
	})
}

// place gives each sub-program of a chain its folder. All copies of a program in one stack share that folder.
func (r *Resolver) place(ctx context.Context, chain callChain, project, stack string) error {
	for i, program := range chain[1:] {
		key := program.Ref.Key() + "\x00" + program.Tree.Dir
		_, err := r.placed.get(fmt.Sprintf("%p", program), func() (struct{}, error) {
			if program.InPlace() || program.PlaceBeside(chain[i]) {
				return struct{}{}, nil
			}
			name := fmt.Sprintf("%s-%.6x", program.Program.Name(), sha256.Sum256([]byte(key)))
			return struct{}{}, r.Render(ctx, program, project, stack, filepath.Join("programs", name))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Render copies a program into the named work folder of a stack, unless the program runs in place.
func (r *Resolver) Render(ctx context.Context, program *checkout.Checkout, project, stack, name string) error {
	if program.InPlace() {
		return nil
	}
	if err := r.Holds.Hold(r.Home.Work(project, stack)); err != nil {
		return err
	}
	if r.Reserve != nil {
		if err := r.Reserve(); err != nil {
			return err
		}
	}
	workDir := filepath.Join(r.Home.Work(project, stack), name)
	release, err := home.Lock(ctx, workDir+".render", nil)
	if err != nil {
		return err
	}
	defer release()
	r.Launchers.AddWorkFolder(language.WorkFolder{
		Dir: workDir, Source: program.Tree.Root, Revision: program.Tree.Revision, FromLocalFolder: program.Ref.Kind == source.Folder,
	})
	return program.Place(workDir)
}
