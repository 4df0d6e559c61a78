//go:build e2e

// Package providers_test deploys the portal's Kubernetes starters with Pulumi's real provider.
// `make e2e-providers` starts a cluster and runs these tests.
package providers_test

import (
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// webImage answers /env/NAME with that variable. make/providers.mk builds it.
const webImage = "localhost/stackyard-e2e:web"

// newcomer is a machine with the provider and a route to the cluster, but as yet no kubeconfig.
type newcomer struct {
	*testkit.Machine
	t          *testing.T
	kubeconfig string
	cluster    *kubernetes.Clientset
	// team is new to the cluster.
	team, namespace string
}

func arrive(t *testing.T) newcomer {
	t.Helper()
	// KUBECONFIG would be whichever cluster the developer last worked on.
	kubeconfig := os.Getenv("E2E_KUBECONFIG")
	require.NotEmpty(t, kubeconfig, "E2E_KUBECONFIG is not set; run `make e2e-providers`")
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	server, err := url.Parse(config.Host)
	require.NoError(t, err)
	m, team := testkit.New(t), strings.ToLower(rand.Text()[:8])
	m.Env["NO_PROXY"] += "," + server.Hostname()
	m.Env["PATH"] = testkit.Tool(t, "providers") + string(filepath.ListSeparator) + m.Env["PATH"]
	return newcomer{m, t, kubeconfig, kubernetes.NewForConfigOrDie(config), team, "team-" + team}
}

func (n newcomer) outputs(instance string) map[string]any {
	n.t.Helper()
	return testkit.Decode[struct{ Outputs map[string]any }](n.t, n.Run("instance", "show", instance, "--json")).Outputs
}

func (n newcomer) quota() map[string]string {
	n.t.Helper()
	quota, err := n.cluster.CoreV1().ResourceQuotas(n.namespace).Get(n.t.Context(), "team", metav1.GetOptions{})
	require.NoError(n.t, err)
	hard := map[string]string{}
	for name, amount := range quota.Spec.Hard {
		hard[string(name)] = amount.String()
	}
	return hard
}

// variable asks the application, through its Service.
func (n newcomer) variable(name string) string {
	n.t.Helper()
	answer, err := n.cluster.CoreV1().Services(n.namespace).ProxyGet("http", "shop", "http", "env/"+name, nil).DoRaw(n.t.Context())
	require.NoError(n.t, err)
	return string(answer)
}

func (n newcomer) findNamespace() error {
	_, err := n.cluster.CoreV1().Namespaces().Get(n.t.Context(), n.namespace, metav1.GetOptions{})
	return err
}

// requireNotStored stops the portal meanwhile, since it may still be clearing up after a run.
func (n newcomer) requireNotStored(portal *testkit.Portal, text string) {
	n.t.Helper()
	portal.Stop()
	n.RequireNowhere(text, n.Home)
	portal.Restart()
}

func TestANamespaceAndAnApplicationInIt(t *testing.T) {
	t.Parallel()
	const apiKey, message = "sk-hunter2-hunter2", `$(API_KEY) ${appName} "größe": #`
	n := arrive(t)
	n.Env["KUBECONFIG"] = n.kubeconfig
	portal := n.Serve()

	n.Run("instance", "create", "kubernetes-namespace", "space", "-c", "team="+n.team, "--wait")
	assert.Equal(t, map[string]any{"namespace": n.namespace}, n.outputs("space"))
	assert.Equal(t, map[string]string{"requests.cpu": "4", "limits.memory": "8Gi", "pods": "20"}, n.quota())
	n.Run("instance", "set", "space", "-c", "cpus=2", "-c", "memory=4Gi", "-c", "pods=7", "--wait")
	assert.Equal(t, map[string]string{"requests.cpu": "2", "limits.memory": "4Gi", "pods": "7"}, n.quota())

	log := n.Run("instance", "create", "kubernetes-web-app", "shop", "-c", "appName=shop", "-c", "namespace="+n.namespace,
		"-c", "image="+webImage, "-c", "replicas=1", "--wait").String()
	assert.Equal(t, "Hello from Stackyard", n.variable("MESSAGE"))
	service, err := n.cluster.CoreV1().Services(n.namespace).Get(t.Context(), "shop", metav1.GetOptions{})
	require.NoError(t, err)
	outputs := map[string]any{"url": "http://shop." + n.namespace + ".svc", "clusterIP": service.Spec.ClusterIP}
	assert.Equal(t, outputs, n.outputs("shop"))

	log += n.Run("instance", "set", "shop", "-c", "message="+message, "-c", "replicas=2", "--secret", "apiKey="+apiKey, "--wait").String()
	assert.Equal(t, message, n.variable("MESSAGE"))
	assert.Equal(t, apiKey, n.variable("API_KEY"))
	deployment, err := n.cluster.AppsV1().Deployments(n.namespace).Get(t.Context(), "shop", metav1.GetOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, 2, deployment.Status.ReadyReplicas)
	assert.Equal(t, outputs, n.outputs("shop"))
	for _, spelling := range []string{apiKey, base64.StdEncoding.EncodeToString([]byte(apiKey))} {
		assert.NotContains(t, log+portal.Log.String(), spelling)
		n.requireNotStored(portal, spelling)
	}

	n.Run("instance", "destroy", "shop", "--yes", "--wait")
	_, err = n.cluster.AppsV1().Deployments(n.namespace).Get(t.Context(), "shop", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "%v", err)
	secrets, err := n.cluster.CoreV1().Secrets(n.namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, secrets.Items)
	n.Run("instance", "destroy", "space", "--yes", "--wait")
	assert.True(t, apierrors.IsNotFound(n.findNamespace()))
}

func TestWithNoKubeconfigTheRunSaysSoAndWorksOnceThereIsOne(t *testing.T) {
	t.Parallel()
	n := arrive(t)
	n.Serve()
	assert.Contains(t, n.Fail("instance", "create", "kubernetes-namespace", "space", "-c", "team="+n.team, "--wait"), "kubeconfig")

	sourcetest.WriteFiles(t, n.Env["HOME"], testkit.Files{".kube/config": testkit.Read(t, n.kubeconfig)})
	n.Run("instance", "retry", "space", "--wait")
	assert.NoError(t, n.findNamespace())
}

func TestANamespaceThatExistsIsLeftAlone(t *testing.T) {
	t.Parallel()
	n := arrive(t)
	_, err := n.cluster.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.namespace}}, metav1.CreateOptions{})
	require.NoError(t, err)
	n.Write(".", testkit.Files{"catalog.yaml": `
templates: [{source: "builtin:kubernetes-namespace"}]
targets: [{name: dev, parameters: {"kubernetes:kubeconfig": {fromFile: "` + n.kubeconfig + `"}}}]`})
	portal := n.Serve("--catalog", "catalog.yaml")

	assert.Contains(t, n.Fail("instance", "create", "kubernetes-namespace", "space", "-c", "team="+n.team, "--wait"), "already exists")
	n.requireNotStored(portal, "client-key-data")
	n.Run("instance", "destroy", "space", "--yes", "--wait")
	namespace, err := n.cluster.CoreV1().Namespaces().Get(t.Context(), n.namespace, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, corev1.NamespaceActive, namespace.Status.Phase)
}
