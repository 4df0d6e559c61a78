// Package operator_test runs the operator against a real API server. A small kubelet carries out
// each Job's containers as local processes, so every result comes from a real runner.
package operator_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stackyard-dev/stackyard/internal/operator"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const operatorImage = "stackyard:test"

// The cluster that all tests share, each in a namespace of its own.
var (
	cluster    *envtest.Environment
	admin      client.WithWatch
	kubeconfig string
	// installed is what kubectl said of `stackyard install`.
	installed string
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	status, err := withCluster(m.Run)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func withCluster(tests func() int) (int, error) {
	if err := testkit.MakeNeeds(); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "operator-test")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	cluster = &envtest.Environment{
		BinaryAssetsDirectory: testkit.Repo(".tools", "kube", "bin"), UseExistingCluster: new(false),
		CRDInstallOptions:        envtest.CRDInstallOptions{Paths: []string{"testdata"}, MaxTime: patience},
		ControlPlaneStartTimeout: patience, ControlPlaneStopTimeout: patience,
	}
	// With every default admission plugin, a pod needs its service account as in any cluster.
	cluster.ControlPlane.GetAPIServer().Configure().Disable("disable-admission-plugins").Set("kubelet-preferred-address-types", "InternalIP")
	if _, err := cluster.Start(); err != nil {
		return 0, err
	}
	defer func() { _ = cluster.Stop() }()
	kubeconfig = filepath.Join(dir, "kubeconfig")
	if err := os.WriteFile(kubeconfig, cluster.KubeConfig, 0o600); err != nil {
		return 0, err
	}
	manifests, err := exec.Command(testkit.Repo("bin", "stackyard"), "install", "--image", operatorImage).Output()
	if err != nil {
		return 0, fmt.Errorf("stackyard install: %w", err)
	}
	if installed, err = kubectl(string(manifests), "apply", "-f", "-"); err != nil {
		return 0, err
	}
	// Discovery follows the condition Established, and `kubectl wait` fails on a CRD that has no conditions yet.
	if err := retryKubectl("get", "stacks.pulumi.com,programs.pulumi.com"); err != nil {
		return 0, err
	}
	scheme, err := operator.NewScheme()
	if err != nil {
		return 0, err
	}
	if admin, err = client.NewWithWatch(cluster.Config, client.Options{Scheme: scheme}); err != nil {
		return 0, err
	}
	return tests(), nil
}

func kubectl(input string, args ...string) (string, error) {
	args = append([]string{"--kubeconfig", kubeconfig, "--cache-dir", filepath.Dir(kubeconfig)}, args...)
	cmd := exec.Command(testkit.Repo(".tools", "kube", "bin", "kubectl"), args...)
	cmd.Stdin = bytes.NewBufferString(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl: %w: %s", err, output)
	}
	return string(output), err
}

// retryKubectl runs a command until it succeeds, for what the API server takes up in its own time.
func retryKubectl(args ...string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if _, err := kubectl("", args...); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// asOperator has only the permissions that `stackyard install` gives the operator of a namespace.
func asOperator(namespace string) *rest.Config {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + namespace + ":stackyard-operator"
	return config
}
