package engine

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/state"
)

// announceNewStack comes before the preview, so that a mistyped name or another backend is noticed in time.
func (s *session) announceNewStack() error {
	name := s.stack.Name
	if strings.HasPrefix(name.Stack, "--") {
		return fmt.Errorf("%s looks like a flag, so no stack of that name is made: give -s its value", name.Stack)
	}
	s.notef("Stack %s is new to %s.%s", name, s.backend, s.pointToHome(name.String()))
	return nil
}

func (s *session) noSuchStack(ctx context.Context) error {
	name, advice := s.stack.Name, "`stackyard ls` lists those that exist"
	// A server's backend may hold other people's stacks.
	if !s.spec.Options.Unattended {
		namesakes, _ := s.summaries(ctx, func(other state.Name) bool { return other.Stack == name.Stack })
		if len(namesakes) == 1 {
			advice = "there is " + namesakes[0].Name() + ", and " + advice
		}
	}
	return fmt.Errorf("there is no stack %s in %s: %s.%s", name, s.backend, advice, s.pointToHome(name.String()))
}

// pointToHome is for someone whose `pulumi login` has hidden the stacks that match a pattern. It is otherwise "".
func (s *session) pointToHome(pattern string) string {
	if s.spec.Isolation.NoHome || s.spec.Backend != "" || s.backend.String() == state.HomeURL(s.home) {
		return ""
	}
	if found, _ := fs.Glob(os.DirFS(s.home.State()), ".pulumi/stacks/"+pattern+".json*"); len(found) == 0 {
		return ""
	}
	return " What you deployed with no backend set is under --backend " + state.HomeURL(s.home)
}
