package runner_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestAnArchivesPinHoldsWithItsQuery(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	publish := func(text string) {
		sourcetest.WriteArchive(t, filepath.Join(folder, "child.zip"), program("outputs: {echo: "+text+"}"))
	}
	host := httptest.NewServer(http.FileServer(http.Dir(folder)))
	defer host.Close()
	address := host.URL + "/child.zip"
	s := newServer(t, program(`resources:
	child: {type: stackyard:index:Program, properties: {source: "`+address+`?raw=true"}}
outputs: {echo: "${child.outputs.echo}"}`))
	publish("one")
	pins := s.do(s.spec(run.Up)).Programs
	require.Len(t, pins, 1)

	publish("two")
	pinned := s.spec(run.Up)
	pinned.Programs = pins
	require.Equal(t, "one", s.do(pinned).Outputs["echo"])
	require.Equal(t, "two", s.do(s.spec(run.Up)).Outputs["echo"])
}
