package yaml

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"
)

// workingFolder lends the process's working directory to the programs of one folder at a time.
type workingFolder struct {
	mu    sync.Mutex
	dir   string
	users int
}

// enter returns errElsewhere while programs of another folder have it.
func (w *workingFolder) enter(dir string) (leave func(), err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.users > 0 && w.dir != dir {
		return nil, errElsewhere
	}
	// With PWD, pulumi.cwd keeps the links in the path.
	if err := errors.Join(os.Chdir(dir), os.Setenv("PWD", dir)); err != nil {
		return nil, err
	}
	w.dir = dir
	w.users++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.users--
	}, nil
}

var (
	pulumiVariable   = regexp.MustCompile(`\$\{\W*pulumi\b`)
	placelessMembers = regexp.MustCompile(`\$\{pulumi\.(organization|project|stack|rootDirectory)\}`)
)

// readsFolder reports whether a program may depend on the working directory: by a function that
// reads a file, or by pulumi.cwd. In doubt, it does.
func readsFolder(node syntax.Node) bool {
	switch node := node.(type) {
	case nil:
		return true
	case *syntax.StringNode:
		text := node.Value()
		return strings.Contains(text, "pulumi") && pulumiVariable.MatchString(placelessMembers.ReplaceAllString(text, ""))
	case *syntax.ListNode:
		for i := range node.Len() {
			if readsFolder(node.Index(i)) {
				return true
			}
		}
	case *syntax.ObjectNode:
		for i := range node.Len() {
			entry := node.Index(i)
			key := strings.ToLower(entry.Key.Value())
			if (strings.HasPrefix(key, "fn::") && strings.Contains(key, "file")) || readsFolder(entry.Key) || readsFolder(entry.Value) {
				return true
			}
		}
	}
	return false
}
