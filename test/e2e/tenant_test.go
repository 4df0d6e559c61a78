//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

type files = testkit.Files

// tenant is a user with a folder and a namespace, which enforces the restricted Pod Security profile.
// Its service account has no permissions, and its runners mount a volume at /data.
type tenant struct {
	t                          testing.TB
	namespace, dir, kubeconfig string
}

func newTenant(t testing.TB) *tenant {
	t.Helper()
	u := &tenant{
		t: t, namespace: "e2e-" + strings.ToLower(rand.Text()[:8]),
		dir: t.TempDir(), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"),
	}
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: cluster.kubeconfig}).Load()
	require.NoError(t, err)
	config.Contexts[config.CurrentContext].Namespace = u.namespace
	require.NoError(t, clientcmd.WriteToFile(*config, u.kubeconfig))

	u.upload("state/.keep", "")
	t.Cleanup(u.leave)
	u.apply(os.Expand(testkit.Read(t, "testdata", "tenant.yaml"), func(name string) string {
		return map[string]string{"NAMESPACE": u.namespace, "NODE": cluster.node}[name]
	}))
	u.sh(`kubectl wait --for=create serviceaccount/default; kubectl wait --for=jsonpath={.status.phase}=Bound pvc/data --timeout=2m`)
	return u
}

func (u *tenant) leave() {
	if u.t.Failed() {
		report, _ := shell(context.Background(), u.dir, u.kubeconfig, `
			kubectl get stacks -o 'jsonpath={range .items[*]}{.metadata.name}: {.status}{"\n"}{end}' | tail -n 5
			kubectl get jobs,pods | tail -n 20; kubectl events | tail -n 30
			for pod in $(kubectl get pods -o name | tail -n 4); do kubectl logs --all-containers --ignore-errors --tail=20 "$pod" || true; done
			kubectl logs -n `+operatorNamespace+` deployment/`+operatorDeployment+` | grep `+u.namespace+` | tail -n 20`)
		u.t.Log(report)
	}
	_, err := shell(context.Background(), u.dir, u.kubeconfig, "kubectl delete --wait=false namespace/"+u.namespace+" pv/"+u.namespace)
	require.NoError(u.t, err)
}

// sh runs a script in the tenant's folder and namespace, and gives its standard output.
func (u *tenant) sh(script string) string {
	u.t.Helper()
	output, err := shell(u.t.Context(), u.dir, u.kubeconfig, script)
	require.NoError(u.t, err)
	return output
}

func (u *tenant) apply(manifests string) {
	u.t.Helper()
	u.sh("kubectl apply -f - <<'END'\n" + manifests + "\nEND")
}

func (u *tenant) write(folder string, content files) {
	u.t.Helper()
	sourcetest.WriteFiles(u.t, filepath.Join(u.dir, folder), content)
}

// publish creates or replaces a ConfigMap from the top of a folder of the same name.
func (u *tenant) publish(name string, content files) {
	u.t.Helper()
	u.write(name, content)
	u.sh("kubectl create configmap " + name + " --from-file=" + name + " --dry-run=client -o yaml | kubectl apply -f -")
}

// request starts a request to the API server for a path in the tenant's namespace.
func (u *tenant) request(method, apiVersion string, path ...string) *rest.Request {
	root := "/apis"
	if apiVersion == "v1" {
		root = "/api"
	}
	return cluster.client.RESTClient().Verb(method).AbsPath(append([]string{root, apiVersion, "namespaces", u.namespace}, path...)...)
}

// askFixture sends a request to the fixture, through the API server.
func (u *tenant) askFixture(method, path, body string) []byte {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	defer cancel()
	answer, err := cluster.client.CoreV1().RESTClient().Verb(method).
		AbsPath("/api/v1/namespaces/stackyard-e2e/pods/fixture:8080/proxy", path).Body([]byte(body)).DoRaw(ctx)
	require.NoError(u.t, err, "%s %s: %s", method, path, answer)
	return answer
}

// upload writes a file to the tenant's volume.
func (u *tenant) upload(path, content string) {
	u.t.Helper()
	u.askFixture(http.MethodPut, "files/"+u.namespace+"/"+path, content)
}

// volume gives the files below a folder of the tenant's volume.
func (u *tenant) volume(folder string) (found files) {
	u.t.Helper()
	require.NoError(u.t, json.Unmarshal(u.askFixture(http.MethodGet, "tree/"+u.namespace+"/"+folder, ""), &found))
	return found
}

// deployed gives the File resources of "project/stack".
func (u *tenant) deployed(stack string) files {
	u.t.Helper()
	return u.volume("home/files/" + stack)
}

// gate holds whoever requests its URL until it opens, so that a test can act in the middle of a step.
type gate struct {
	tenant *tenant
	path   string
}

func (u *tenant) gate(name string) gate { return gate{u, "gates/" + u.namespace + "-" + name} }

func (g gate) url() string { return cluster.fixtureURL + "/" + g.path }
func (g gate) await()      { g.tenant.askFixture(http.MethodGet, g.path+"/reached", "") }
func (g gate) open()       { g.tenant.askFixture(http.MethodPut, g.path+"/opened", "") }
