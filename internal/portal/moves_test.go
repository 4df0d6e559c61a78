package portal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

func TestEveryOpenRunCanEndAndNoEndedRunMoves(t *testing.T) {
	for name, m := range moves {
		require.Subset(t, openStatuses, m.from, name)
	}
	for _, status := range openStatuses {
		require.NoError(t, cancel.make(&store.Run{RunRow: store.RunRow{Status: status}}))
	}
	require.ErrorContains(t, claim.make(&store.Run{RunRow: store.RunRow{Status: model.RunAwaitingApproval}}), "no move")
}
