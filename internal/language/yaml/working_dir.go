package yaml

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"
)

// workingDir lends the process's working directory to the programs of one folder at a time.
type workingDir struct {
	mu    sync.Mutex
	dir   string
	users int
}

// enter changes to dir until release is called. It returns errWorkingDirBusy while programs of another folder are running.
func (w *workingDir) enter(dir string) (release func(), err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.users > 0 && w.dir != dir {
		return nil, errWorkingDirBusy
	}
	// PWD is set so that pulumi.cwd gives dir with its symlinks unresolved.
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
	pulumiVariable      = regexp.MustCompile(`\$\{\W*pulumi\b`)
	membersOtherThanCwd = regexp.MustCompile(`\$\{pulumi\.(organization|project|stack|rootDirectory)\}`)
)

// usesWorkingDir reports whether a program may depend on the working directory, through pulumi.cwd or a function that
// reads a file. In doubt, it reports true.
func usesWorkingDir(node syntax.Node) bool {
	switch node := node.(type) {
	case nil:
		return true
	case *syntax.StringNode:
		text := node.Value()
		return strings.Contains(text, "pulumi") && pulumiVariable.MatchString(membersOtherThanCwd.ReplaceAllString(text, ""))
	case *syntax.ListNode:
		for i := range node.Len() {
			if usesWorkingDir(node.Index(i)) {
				return true
			}
		}
	case *syntax.ObjectNode:
		for i := range node.Len() {
			entry := node.Index(i)
			key := strings.ToLower(entry.Key.Value())
			if (strings.HasPrefix(key, "fn::") && strings.Contains(key, "file")) || usesWorkingDir(entry.Key) || usesWorkingDir(entry.Value) {
				return true
			}
		}
	}
	return false
}
