package process

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func TestAStacksNameOpensNoFolderButItsOwn(t *testing.T) {
	runners := Runners{Binary: os.Args[0], Dir: t.TempDir(), Home: t.TempDir(), Confinement: &Confinement{}}
	for name, spec := range map[string]run.Spec{
		"project": {Project: "..", Stack: "portal"}, "stack": {Project: "site", Stack: "acme/.."}, "none": {Project: "site"},
	} {
		require.ErrorContains(t, runners.Start(t.Context(), runners.Handle(name), executor.Launch{Spec: spec}), "a folder of its own")
	}
}
