//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSecretOutputsReachOnlyTheOutputSecret(t *testing.T) {
	t.Parallel()
	const password = "swordfish-4711"
	u := newTenant(t)
	u.sh("kubectl create secret generic database --from-literal=password=" + password)
	u.publish("vault", files{"Pulumi.yaml": `
name: vault
runtime: yaml
config:
  password: {type: string, secret: true}
resources:
  thing: {type: probe:index:Thing, properties: {value: "${password}"}}
outputs:
  plain: visible
  password: ${thing.late}
  nested: {user: app, password: "${password}"}
  # The operator has never seen this one, so it cannot be hiding it by its text.
  derived: {"fn::toBase64": "${password}"}
`})
	u.apply(stack("dev", "configMapSource: {name: vault}", keepJob,
		"secretsRef: {password: {type: Secret, secret: {name: database, key: password}}}"))
	ready := u.awaitSuccess("dev")
	derived := base64.StdEncoding.EncodeToString([]byte(password))

	assert.Equal(t, `"visible"`, output(ready, "plain"))
	secret, err := cluster.client.CoreV1().Secrets(u.namespace).Get(t.Context(), ready.Status.LastUpdate.Name+"-stack-outputs", metav1.GetOptions{})
	require.NoError(t, err)
	for key, want := range map[string]string{
		"password": `"` + password + `"`, "derived": `"` + derived + `"`, "nested": `{"user": "app", "password": "` + password + `"}`,
	} {
		assert.JSONEq(t, want, string(secret.Data[key]))
		assert.Equal(t, `"[secret]"`, output(ready, key))
	}
	assert.JSONEq(t, `["derived", "nested", "password"]`, secret.Annotations["pulumi.com/secrets"])

	for sign, text := range map[string]string{
		"probe:index:Thing":   u.sh("kubectl logs --all-containers job/" + ready.Status.LastUpdate.Name),
		"kind: Pod":           u.sh("kubectl get stacks,jobs,pods,configmaps,events -o yaml"),
		u.namespace:           u.sh("kubectl logs -n " + operatorNamespace + " deployment/" + operatorDeployment),
		"pulumi:pulumi:Stack": fmt.Sprint(u.volume("state")),
	} {
		require.Contains(t, text, sign, "there is nothing to search")
		for _, hidden := range []string{password, derived, "correct-horse-battery"} {
			assert.NotContains(t, text, hidden)
		}
	}
}
