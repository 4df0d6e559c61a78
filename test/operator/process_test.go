package operator_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
	"github.com/stackyard-dev/stackyard/internal/operator/install"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// process is `stackyard operator` for the whole cluster, with the installed role. Its tests cannot run in parallel with others.
type process struct {
	*exec.Cmd
	wait            func() testkit.Output
	health, metrics string
}

func (w *world) startProcess(flags ...string) *process {
	w.t.Helper()
	config, err := clientcmd.LoadFromFile(kubeconfig)
	require.NoError(w.t, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = asOperator(install.NamespaceDefault).Impersonate.UserName
	}
	path := filepath.Join(w.t.TempDir(), "kubeconfig")
	require.NoError(w.t, clientcmd.WriteToFile(*config, path))
	p := &process{health: testkit.FreeAddress(w.t), metrics: testkit.FreeAddress(w.t)}
	p.Cmd = w.machine.Command(append([]string{"operator", "--kubeconfig", path, "--image", operatorImage, "--runner-image", operatorImage,
		"--health-probe-bind-address", p.health, "--metrics-bind-address", p.metrics}, flags...)...)
	p.wait = w.machine.Start(p.Cmd)
	require.Eventually(w.t, func() bool { status, _ := fetch("http://"+p.health+"/readyz", ""); return status == http.StatusOK }, patience, 50*time.Millisecond)
	return p
}

func (p *process) stop(t *testing.T) string {
	t.Helper()
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	output := p.wait()
	assert.Zero(t, output.Status, output.Stderr)
	assert.NotContains(t, output.Stderr, "forbidden")
	return output.Stderr
}

func fetch(url, token string) (status int, body string) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, err.Error()
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// The operator signs its own certificate.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

func TestAStandbyTakesOverMidRunAndServesMetrics(t *testing.T) {
	w := newNamespace(t)
	electing := []string{"--leader-elect", "--leader-election-namespace", install.NamespaceDefault}
	leader := w.startProcess(electing...)
	gate, job := w.heldAtGate("")
	standby := w.startProcess(electing...)
	var lease coordinationv1.Lease
	require.NoError(t, admin.Get(t.Context(), client.ObjectKey{Namespace: install.NamespaceDefault, Name: operator.Name}, &lease))
	assert.Zero(t, *lease.Spec.LeaseTransitions)

	assert.Contains(t, leader.stop(t), "StackUpdateDetected")
	gate.Open()

	assert.Equal(t, job, w.AwaitValue("dev", "one").Status.LastUpdate.Name)
	w.Stack("stalled", "configMapSource: {name: missing}")
	w.AwaitReason("stalled", v1.SourceUnavailable)
	url := "https://" + standby.metrics + "/metrics"
	// The metrics server makes its certificate before it listens, and readiness does not wait for that.
	require.Eventually(t, func() bool { status, _ := fetch(url, ""); return status != 0 }, patience, 50*time.Millisecond)
	token, err := kubectl("", "create", "token", "default", "-n", w.namespace)
	require.NoError(t, err)
	for given, want := range map[string]int{"": http.StatusUnauthorized, "invalid": http.StatusUnauthorized, strings.TrimSpace(token): http.StatusForbidden} {
		status, _ := fetch(url, given)
		assert.Equal(t, want, status)
	}
	_, err = kubectl("", "create", "clusterrolebinding", w.namespace, "--clusterrole=stackyard-metrics-reader", "--serviceaccount="+w.namespace+":default")
	require.NoError(t, err)
	var metrics string
	require.Eventually(t, func() bool {
		var status int
		status, metrics = fetch(url, strings.TrimSpace(token))
		return status == http.StatusOK
	}, patience, 50*time.Millisecond)
	for _, line := range []string{
		"stacks_active 2", "programs_active 0", `controller_runtime_reconcile_total{controller="stack-controller"`,
		fmt.Sprintf(`stacks_failing{name="dev",namespace=%q} 0`, w.namespace), fmt.Sprintf(`stacks_reconciling{name="dev",namespace=%q} 0`, w.namespace),
		fmt.Sprintf(`stacks_stalled{name="stalled",namespace=%q} 1`, w.namespace),
	} {
		assert.Contains(t, metrics, line)
	}
	assert.NotContains(t, standby.stop(t), "StackUpdateDetected")
}

func TestTheOperatorExplainsAMissingCluster(t *testing.T) {
	m := testkit.New(t)
	m.Env["KUBECONFIG"] = os.DevNull

	assert.Contains(t, m.Fail("operator"), "pass --kubeconfig")
	assert.Contains(t, m.Fail("operator", "--ssh-known-hosts", m.Path("missing")), "reading the known SSH hosts")
}
