package portal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

func TestEveryOpenRunCanEndAndNoEndedRunChanges(t *testing.T) {
	for name, m := range transitions {
		require.Subset(t, openStatuses, m.from, name)
	}
	for _, status := range openStatuses {
		require.NoError(t, cancel.applyTo(&store.Run{RunRow: store.RunRow{Status: status}}))
	}
	require.ErrorContains(t, claim.applyTo(&store.Run{RunRow: store.RunRow{Status: model.RunAwaitingApproval}}), "no transition")
}
