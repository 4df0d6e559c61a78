package conformance

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// TestDocumentedCounts holds the table to the size of the suite and to the list of skips.
func TestDocumentedCounts(t *testing.T) {
	page := testkit.Read(t, testkit.Repo("docs", "contributing.md"))
	require.Contains(t, page, fmt.Sprintf("the %d tests", len(suite())))
	for runtime, title := range map[string]string{language.YAML: "YAML", language.NodeJS: "Node.js", language.Python: "Python", language.Go: "Go"} {
		skipped := 0
		for _, skip := range skips[runtime] {
			require.Subset(t, suite(), skip.tests)
			skipped += len(skip.tests)
		}
		require.Regexp(t, fmt.Sprintf(`\| %s \| \d+ \| \d+ \| %d \|`, title, skipped), page)
	}
}
