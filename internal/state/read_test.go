package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/state/journal"
)

// storedJournal is what a killed update left. Every later release must read it, so it is never written again.
func storedJournal(t testing.TB) []byte {
	content, err := os.ReadFile("testdata/version1.journal")
	require.NoError(t, err)
	return content
}

func parsed(t testing.TB, content []byte) *foundJournal {
	j := &foundJournal{journalFiles: &journalFiles{name: testStack, id: "id"}, content: content}
	require.NoError(t, j.parse())
	return j
}

func TestAJournalOfVersion1IsReplayed(t *testing.T) {
	j := parsed(t, storedJournal(t))
	require.NoError(t, j.damage)
	var found []string
	for _, res := range j.state.Deployment.Resources {
		found = append(found, fmt.Sprint(res.URN.Name(), " ", res.Outputs["value"]))
	}
	assert.ElementsMatch(t, []string{"app-dev <nil>", "default <nil>", "changed 2", "added <nil>", "dropped <nil>"}, found)
	assert.Equal(t, []string{"was creating urn:pulumi:dev::app::probe:index:Thing::slow"},
		j.missedBy(&apitype.DeploymentV3{Resources: j.state.Deployment.Resources}))
}

// FuzzReplay gives its records sound checksums, so that they reach Pulumi's replayer.
func FuzzReplay(f *testing.F) {
	records, err := journal.Read(storedJournal(f))
	require.NoError(f, err)
	f.Add(bytes.Join(records, []byte("\n")))
	for kind := range 11 {
		f.Add(fmt.Appendf(nil, `{"start":{"base":{"resources":[{"urn":"urn:pulumi:a::b::c:d:e::f","custom":true}]}}}
{"checkpoint":"x"}
{"entry":{"version":1,"kind":%d,"removeOld":0,"removeNew":7,"state":{"urn":"u","parent":"p"}}}`, kind))
	}
	f.Fuzz(func(t *testing.T, lines []byte) {
		var content []byte
		w := journal.NewWriter(func(piece []byte) error {
			content = piece
			return nil
		})
		for line := range bytes.Lines(lines) {
			if json.Valid(line) {
				w.Add(json.RawMessage(line))
			}
		}
		require.NoError(t, w.Sync())

		j := parsed(t, content)
		empty := storedState{journals: []*foundJournal{j}, state: apitype.TypedDeployment{Deployment: &apitype.DeploymentV3{}}}
		if doubtful := empty.doubtful(); j.damage != nil {
			assert.Contains(t, doubtful[0].Problem, "is damaged")
		}
		if j.start != nil {
			assert.True(t, sameJSON(withoutManifest(j.state.Deployment), withoutManifest(parsed(t, content).state.Deployment)), "two replays differ")
		}
	})
}
