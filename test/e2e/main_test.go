//go:build e2e

// Package e2e tests the operator and the portal as their users meet them: installed with kubectl or helm, and running real pods.
// `make e2e` starts a cluster and runs these tests.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const (
	// The names under which make/e2e.mk builds the images. The runner's has no stackyard in it.
	operatorImage = "localhost/stackyard-e2e:operator"
	runnerImage   = "localhost/stackyard-e2e:runner"

	operatorNamespace  = "stackyard-system"
	operatorDeployment = "stackyard-operator"

	// patience bounds a wait for something that a broken product would never do.
	patience = 5 * time.Minute
)

// cluster is what all tests share. TestMain sets it.
var cluster struct {
	kubeconfig string
	client     *kubernetes.Clientset
	// fixtureURL is where pods reach the fixture, and node is where its volumes are.
	fixtureURL, node string
}

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	m.Run()
}

func setUp() error {
	// KUBECONFIG would be whichever cluster the developer last worked on.
	if cluster.kubeconfig = os.Getenv("E2E_KUBECONFIG"); cluster.kubeconfig == "" {
		return errors.New("E2E_KUBECONFIG is not set; run `make e2e`")
	}
	config, err := clientcmd.BuildConfigFromFlags("", cluster.kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	if cluster.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	// On a cluster that has run the tests before, the pods still have the images of that time.
	place, err := shell(context.Background(), ".", cluster.kubeconfig, `
		{
			kubectl delete pod fixture -n stackyard-e2e --ignore-not-found
			kubectl delete deployment `+operatorDeployment+` -n `+operatorNamespace+` --ignore-not-found --cascade=foreground
			kubectl apply -f testdata/fixture.yaml
			stackyard install --image `+operatorImage+` --runner-image `+runnerImage+` | kubectl apply -f -
			`+untilServed("stacks.pulumi.com,programs.pulumi.com")+`
			kubectl rollout status deployment/`+operatorDeployment+` -n `+operatorNamespace+`
			kubectl wait --for=condition=Ready pod/fixture -n stackyard-e2e --timeout=4m
		} >&2
		echo "http://$(kubectl get pod fixture -n stackyard-e2e -o jsonpath={.status.podIP}):8080"
		node=$(kubectl get pod fixture -n stackyard-e2e -o jsonpath={.spec.nodeName})
		kubectl get node "$node" -o 'jsonpath={.metadata.labels.kubernetes\.io/hostname}'`)
	cluster.fixtureURL, cluster.node, _ = strings.Cut(place, "\n")
	return err
}

// untilServed is a script that ends when kubectl can use the resources of new CRDs.
// Discovery follows the condition Established, and `kubectl wait` fails on a CRD that has no conditions yet.
func untilServed(resources string) string {
	return "until kubectl get " + resources + "; do sleep 0.2; done"
}

// shell runs a script with stackyard and helm on its PATH, and gives its standard output.
func shell(ctx context.Context, dir, kubeconfig, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	command.Dir, command.Stderr, command.WaitDelay = dir, &stderr, time.Second
	command.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+testkit.Repo("bin", "e2e", "kubectl-cache"),
		"PATH="+strings.Join([]string{testkit.Repo("bin"), testkit.Repo(".tools", "helm", "bin"), os.Getenv("PATH")}, string(filepath.ListSeparator)),
		"CHART="+testkit.Repo("deploy", "chart"), "EXAMPLES="+testkit.Repo("examples"))
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%w from:\n%s\n%s", err, script, &stderr)
	}
	return strings.TrimSpace(string(output)), err
}
