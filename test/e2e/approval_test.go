//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestADestroyIsHeldWithNoPodAndOutlivesItsSecret(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.publish("site", page("hello"))
	u.apply(stack("dev", "configMapSource: {name: site}", "destroyOnFinalize: true"))
	u.awaitSuccess("dev")

	u.sh(`kubectl patch stack dev --type=merge --patch '{"spec": {"approval": "Destructive"}}'
		kubectl delete --wait=false stack/dev configmap/site secret/passphrase`)

	u.await("dev", func(s *v1.Stack) bool { return operator.IsAwaitingApproval(s) })
	u.sh("kubectl wait --for=delete pods --all --timeout=4m")
	assert.Equal(t, files{"index.html": "hello"}, u.deployed("site/dev"))
	assert.Contains(t, u.sh(`stackyard stack approve dev --plan "$(kubectl get stack dev -o jsonpath='{.status.plan.id}')"
		kubectl wait --for=delete stack/dev --timeout=4m`), "! DELETE page")
	assert.Empty(t, u.deployed("site/dev"))
}

func TestTheGuidesStackKeepsItsStateOnAVolume(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	// This cluster has no provisioner of volumes, and the tenant's own claim has no other use here.
	u.sh(`kubectl delete pvc data
		kubectl patch pv ` + u.namespace + ` --type=merge --patch '{"spec": {"accessModes": ["ReadWriteOnce"], "claimRef": {"name": "site", "uid": null}}}'
		ln -s "$EXAMPLES" examples`)
	var script strings.Builder
	for _, block := range testkit.Blocks(t, "docs/guides/approve-in-kubernetes.md") {
		if strings.Contains(block.Text, "kind: PersistentVolumeClaim") {
			script.WriteString(block.Text)
		}
	}

	assert.Contains(t, u.sh(script.String()), "hello-yaml/dev/index.html")

	assert.Contains(t, u.volume("files/hello-yaml/dev")["index.html"], "Hello from Stackyard")
	assert.Contains(t, u.volume(".pulumi/stacks/hello-yaml"), "dev.json")
}
