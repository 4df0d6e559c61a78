package program

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADigestCoversTheProgramAndNoStackManifest(t *testing.T) {
	const stack = "kind: Namespace\n---\napiVersion: pulumi.com/v1\nkind: Stack\n"
	program := map[string]string{
		"app/Pulumi.yaml": "name: app\nruntime: yaml\nresources: {db: {type: 'stackyard:index:Program', properties: {source: ../db}}}",
		"app/stack.yaml":  stack,
		"app/values.yaml": "approved: p0123456789abcdef",
		"db/Pulumi.yaml":  "name: db\nruntime: yaml",
	}
	digest := func(files map[string]string) string {
		root := t.TempDir()
		for name, text := range files {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
		}
		return lo.Must(Digest(root, "app"))
	}
	for name, test := range map[string]struct {
		text   string
		counts bool
	}{
		"app/stack.yaml":         {stack + "metadata: {annotations: {pulumi.com/approved-plan: abc}}", false},
		"app/kustomization.yaml": {"commonAnnotations: {pulumi.com/approved-plan: abc}", false},
		"app/values.yaml":        {"approved: pfedcba9876543210", false},
		"cluster/values.yaml":    {"approved: abc", false},
		"app/Pulumi.dev.yaml":    {"config: {size: 2}", true},
		"app/empty":              {"", true},
		"db/schema.sql":          {"drop table orders", true},
	} {
		assert.Equal(t, test.counts, digest(program) != digest(lo.Assign(program, map[string]string{name: test.text})), name)
	}
}
