package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// announceNewStack says that the stack is new before the preview, so that the user notices a mistyped name or the wrong
// backend in time.
func (s *session) announceNewStack() error {
	name := s.stack.Name
	if strings.HasPrefix(name.Stack, "--") {
		return fmt.Errorf("%s looks like a flag, so no stack of that name is made: give -s its value", name.Stack)
	}
	s.notef("Stack %s is new to %s.%s", name, s.backend, s.homeBackendHint(name.String()))
	return nil
}

// checkNotLost refuses to treat a missing stack as new, or as destroyed, if there is a sign that it should exist.
func (s *session) checkNotLost(ctx context.Context) error {
	if s.spec.Existence.Create {
		return nil
	}
	name := s.stack.Name
	leftovers, err := s.stack.Leftovers(ctx)
	if err != nil {
		return err
	}
	var sign, way string
	switch path := s.keyedStackFile(); {
	case leftovers.History != "":
		sign, way = "its history is there", cmp.Or(leftovers.Restore, "restore the state")
		if s.spec.Options.Unattended {
			way += ". To start from nothing, delete " + leftovers.History + " there"
		}
	case s.spec.Existence.DeployedProject == name.Project && s.deploysProgram():
		sign, way = "it was deployed", "restore the state, or check the backend and its volume"
	case path != "" && !leftovers.Emptied:
		sign, way = filepath.Base(path)+" names its key", "name the backend that it is in"
	default:
		return nil
	}
	problem := fmt.Sprintf("stack %s should exist, since %s, but its state is gone from %s. Its resources may still exist: %s.%s",
		name, sign, s.backend, way, s.homeBackendHint(name.String()))
	switch {
	case s.spec.Options.Unattended:
		return errors.New(problem)
	// A preview on a self-managed backend creates no stack, so a warning is enough.
	case s.spec.Operation == run.Preview && s.backend.SelfManaged():
		s.warnf("%s", problem)
		return nil
	case s.console.Prompter != nil && !s.spec.Options.Approved:
		s.warnf("%s", problem)
		if answer, err := s.console.Prompter.Choose(ctx, "Create a new, empty stack all the same?", "no", "yes"); err != nil || answer == "yes" {
			return err
		}
		return errors.New("no stack was created")
	}
	return fmt.Errorf("%s\nTo create a new, empty stack all the same, pass --create", problem)
}

// keyedStackFile returns the path of the user's stack file if the file names a key, which shows that the stack was once
// created. Otherwise it returns "".
func (s *session) keyedStackFile() string {
	if !s.ownsStackFile() {
		return ""
	}
	path, _ := s.checkout.Program.StackFilePath(s.stack.Name.Stack)
	// A file that cannot be read gets its own error later.
	if file, err := s.readSettings(path); err != nil || !file.namesKey() {
		return ""
	}
	return path
}

func (s *session) noSuchStack(ctx context.Context) error {
	name := s.stack.Name
	if leftovers, _ := s.stack.Leftovers(ctx); leftovers.Restore != "" {
		return fmt.Errorf("the state of stack %s is gone from %s, though its history is there: %s", name, s.backend, leftovers.Restore)
	}
	// Suggest no other stacks, since a server's backend may hold other people's.
	if s.spec.Options.Unattended {
		return fmt.Errorf("there is no stack %s in %s", name, s.backend)
	}
	advice := "`stackyard ls` lists those that exist"
	if namesakes, _ := s.summaries(ctx, func(other state.Name) bool { return other.Stack == name.Stack }); len(namesakes) == 1 {
		advice = "there is " + namesakes[0].Name() + ", and " + advice
	}
	return fmt.Errorf("there is no stack %s in %s: %s.%s", name, s.backend, advice, s.homeBackendHint(name.String()))
}

// homeBackendHint points to the home folder's backend if that has stacks that match pattern, and a `pulumi login` has
// hidden them. Otherwise it returns "".
func (s *session) homeBackendHint(pattern string) string {
	if s.spec.Isolation.NoHome || s.spec.Backend != "" || s.backend.String() == state.HomeURL(s.home) {
		return ""
	}
	if found, _ := fs.Glob(os.DirFS(s.home.State()), ".pulumi/stacks/"+pattern+".json*"); len(found) == 0 {
		return ""
	}
	return " What you deployed with no backend set is under --backend " + state.HomeURL(s.home)
}
