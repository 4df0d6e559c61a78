//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const (
	portalPods = "-l app.kubernetes.io/name=stackyard-portal"
	// databasePassword is also in testdata/postgres.yaml.
	databasePassword = "database-passw0rd"
)

// installPortal gives the Secret "portal" more keys, and installs the portal alone: the operator is there already.
func (u *tenant) installPortal(secrets, values string) {
	u.t.Helper()
	u.write(".", files{
		"values.yaml": values,
		"secrets":     fmt.Sprintf("STACKYARD_ADMIN_TOKEN=%s\nSTACKYARD_TOKEN=%[1]s\nSTACKYARD_URL=http://127.0.0.1:8080\n%s", testkit.AdminToken, secrets),
	})
	u.sh("kubectl create secret generic portal --from-env-file=secrets")
	u.helmInstall()
}

func (u *tenant) helmInstall() {
	u.t.Helper()
	u.sh(`HELM_CACHE_HOME=$PWD/helm helm upgrade --install acme "$CHART" --values values.yaml --wait --timeout=4m \
		--set image=` + operatorImage + `,operator.enabled=false,portal.enabled=true,portal.url=http://localhost:8080,portal.secretName=portal`)
}

// askPortal runs a client in one of the portal's pods, which this process may have no route to.
func (u *tenant) askPortal(command string) string {
	u.t.Helper()
	return u.sh("kubectl exec service/acme-portal -- stackyard " + command)
}

type instance struct {
	Status  string
	Outputs map[string]any
}

func (u *tenant) instance(name string) (shown instance) {
	u.t.Helper()
	require.NoError(u.t, json.Unmarshal([]byte(u.askPortal("instance show --json "+name)), &shown))
	return shown
}

// The cluster may have no DNS, so Jobs reach the Service by the address that the kubelet gives the portal's pod.
const replicatedValues = `
portal:
  database: postgres
  replicas: 2
  args: [--lease=8s]
  runner: {url: "http://$(ACME_PORTAL_SERVICE_HOST)"}
  volumes: [{name: gated, configMap: {name: gated}}]
  volumeMounts: [{name: gated, mountPath: /templates/gated}]
  catalog:
    templates: [{name: gated, source: /templates/gated}, {source: "builtin:team-handbook", targets: [plain]}]
    targets:
      - name: plain
      - name: probed
        env: {PROBE_LOG: /data/probe/log}
        pod: {image: ` + runnerImage + `, template: {spec: {
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
          containers: [{name: pulumi, volumeMounts: [{name: data, mountPath: /data}]}]}}}
`

func TestTheChartsReplicasDeployThroughAJobThatOutlivesThem(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.apply(testkit.Read(t, "testdata", "postgres.yaml"))
	u.publish("gated", gated)
	u.upload("probe/log", "")
	database := "postgres://portal:" + databasePassword + "@" + u.sh(`kubectl wait --for=condition=Ready pod/postgres --timeout=4m >&2
		kubectl get service postgres -o jsonpath={.spec.clusterIP}`) + "/postgres?sslmode=disable"
	key := vault.NewKey().Text()
	u.installPortal(fmt.Sprintf("STACKYARD_KEY=%s\nSTACKYARD_DATABASE_URL=%s\nSTACKYARD_BACKEND_URL=%[2]s&table=stacks", key, database), replicatedValues)

	held := u.gate("thing")
	u.askPortal("instance create gated first --target probed -c gate=" + held.url())
	held.await()
	jobName := u.sh("kubectl get jobs -o name")
	require.Len(t, strings.Fields(jobName), 1)
	visible := u.sh("helm get all acme; kubectl get deployments,jobs,configmaps -o yaml; kubectl logs --tail=-1 " + portalPods + "; kubectl logs " + jobName)
	for _, secret := range []string{databasePassword, key, testkit.AdminToken} {
		assert.NotContains(t, visible, secret)
	}

	// A second is too short for a replica to hand its run over, so the lease has to run out.
	u.sh("kubectl delete pods --grace-period=1 " + portalPods + "; kubectl rollout status deployment/acme-portal")
	u.sh("until kubectl logs --tail=-1 " + portalPods + " | grep 're-attaching to a runner'; do sleep 0.5; done")
	assert.Equal(t, jobName, u.sh("kubectl get jobs -o name"))
	held.open()
	assert.Contains(t, u.askPortal("run logs 1 --follow 2>&1"), "thing")
	first := u.instance("first")
	assert.Equal(t, "ready", first.Status)
	assert.Equal(t, map[string]any{"result": "done"}, first.Outputs)
	assert.Equal(t, files{"log": "create thing\n"}, u.volume("probe"))

	u.askPortal("instance destroy first --yes --wait")
	assert.Equal(t, files{"log": "create thing\ndelete thing\n"}, u.volume("probe"))

	// With no settings of a target's, a YAML program and its sub-programs run in the portal's own image.
	u.askPortal("instance create team-handbook handbook -c team=Shop --wait")
	assert.Contains(t, u.instance("handbook").Outputs, "frontPage")
	u.sh("kubectl wait --for=delete jobs,pods,secrets -l " + job.RunLabel + " --timeout=2m")
}

func TestTheChartKeepsSQLiteItsKeyAndStateOverAnUninstall(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	// In place of a provisioner, the tenant's volume goes to the claim that the StatefulSet will make.
	u.sh(`kubectl delete pvc/data; kubectl patch pv ` + u.namespace + ` --type=merge --patch='{"spec": {
		"accessModes": ["ReadWriteOnce"], "claimRef": {"name": "data-acme-portal-0", "uid": null, "resourceVersion": null}}}'`)
	u.installPortal("", "portal: {runner: {kind: process}, volume: {size: 1Gi}}")
	u.askPortal("instance create static-site home -c title=Before --secret editorPassword=hunter2-hunter2 --wait")
	page := u.instance("home").Outputs["page"]
	require.NotEmpty(t, page)

	// The --wait of Helm 4 takes an object that it has not heard of yet for a deleted one, so it may return at once.
	u.sh("helm uninstall acme; kubectl wait --for=delete pod/acme-portal-0 --timeout=2m")
	require.Empty(t, u.sh("kubectl get pods -o name"))
	u.helmInstall()
	// An update needs the instance, the key of its passphrase, and its state.
	u.askPortal("instance set home -c title=After --wait")
	home := u.instance("home")
	assert.Equal(t, "ready", home.Status)
	assert.Equal(t, page, home.Outputs["page"])
}
