package state

import (
	"os"
	"testing"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABookmarkHoldsUntilTheCheckpointIsWrittenAgain(t *testing.T) {
	ctx, s := t.Context(), newFolderStore(t)
	files := lo.Must(openCheckpoints(ctx, s, testStack))
	require.NoError(t, files.Save(apitype.TypedDeployment{Version: apitype.DeploymentSchemaVersionCurrent}))
	require.NoError(t, files.addToHistory(backend.UpdateInfo{Message: "first"}, true))
	require.NoError(t, files.addToHistory(backend.UpdateInfo{Message: "second"}, true))

	mark := s.bookmark(ctx, testStack)
	require.NotNil(t, mark)
	assert.Equal(t, []string{"second", lo.Must(files.listLastEntry())}, []string{mark.Update.Message, mark.Entry})

	// Another tool updates the stack, and leaves the very same bytes.
	const theirs = "dev-9999999999999999999"
	require.NoError(t, files.write(historyFolder+"app/dev/"+theirs+".history.json", []byte("{}")))
	require.NoError(t, os.Chtimes(s.folder.path(files.currentKey), time.Time{}, time.Now().Add(time.Second)))
	assert.Nil(t, s.bookmark(ctx, testStack))
	last, isCurrent := lo.Must2(files.lastEntry())
	assert.Equal(t, theirs, last)
	assert.False(t, isCurrent)
}
