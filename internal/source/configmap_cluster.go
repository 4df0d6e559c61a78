package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs with that auth-provider, as in kubectl
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/stackyard-dev/stackyard/internal/network"
)

const clusterTimeout = time.Minute

// readConfigMap reads a ConfigMap's keys as whoever the kubeconfig names, or else as the pod.
func readConfigMap(ctx context.Context, kubeContext, namespace, name string) (map[string][]byte, error) {
	config, err := clusterConfig(kubeContext)
	if err != nil {
		return nil, err
	}
	client, err := corev1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used (%w); check it with kubectl", err)
	}
	found, err := client.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return ConfigMapFiles(found.Data, found.BinaryData), nil
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the namespace %s has no such ConfigMap; check the name and the cluster, or make one with `stackyard pack`", namespace)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("reading it is forbidden (%w); bind that user to a Role such as "+
			"`kubectl create role read-%s -n %s --verb=get --resource=configmaps --resource-name=%[2]s`", err, name, namespace)
	case apierrors.IsUnauthorized(err):
		return nil, errors.New("the cluster refused the credentials; sign in to it again")
	}
	return nil, network.ErrTransfer(err)
}

func clusterConfig(kubeContext string) (*rest.Config, error) {
	// The library's default rules fix the home folder at start-up, and move old files about.
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar))}
	if home, err := os.UserHomeDir(); err == nil && len(rules.Precedence) == 0 {
		rules.Precedence = []string{filepath.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)}
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: kubeContext}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no cluster to read it from; set KUBECONFIG, or in a pod mount the service account's token")
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used (%w); check it with kubectl", err)
	}
	config.Timeout = clusterTimeout
	return config, nil
}
