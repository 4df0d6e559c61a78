//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

func numbered(number int) string { return fmt.Sprintf("stack-%05d", number) }

// deployStacks runs the Stacks numbered from first up to end, no more at a time than one small node has room for.
func (u *tenant) deployStacks(first, end int) {
	const atOnce = 6
	next, running := first, map[string]bool{}
	topUp := func() {
		for ; next < end && len(running) < atOnce; next++ {
			manifest := strings.Replace(stack(numbered(next), "configMapSource: {name: site}"), runnerImage, operatorImage, 1)
			request := u.request("POST", "pulumi.com/v1", "stacks").SetHeader("Content-Type", "application/yaml")
			require.NoError(u.t, request.Body([]byte(manifest)).Do(u.t.Context()).Error())
			running[numbered(next)] = true
		}
	}
	topUp()
	u.watch(u.t.Context(), "", func(s *v1.Stack) bool {
		require.Empty(u.t, stall(s), s.Name)
		if isReady(s) {
			delete(running, s.Name)
			topUp()
		}
		return len(running) == 0
	})
}

// copyStack repeats the deployed Stack 0 up to the number end, with its status, snapshot and output Secrets.
// The controller is stopped meanwhile, or it would see each copy before its status.
func (u *tenant) copyStack(end int) {
	operator := "kubectl -n " + operatorNamespace + " "
	u.sh("kubectl wait --for=delete pods,jobs --all --timeout=4m")
	u.sh(operator + "scale deployment/" + operatorDeployment + " --replicas=0; " + operator + "delete pods --all")
	originals := u.sh("kubectl get stack/" + numbered(0) + " $(kubectl get configmaps,secrets -o name -l pulumi.com/stack-name=" + numbered(0) + ") -o json")
	for number := 1; number < end; number++ {
		var copies unstructured.UnstructuredList
		require.NoError(u.t, copies.UnmarshalJSON([]byte(strings.ReplaceAll(originals, numbered(0), numbered(number)))))
		for _, object := range copies.Items {
			resource := strings.ToLower(object.GetKind()) + "s"
			object.SetUID("")
			object.SetResourceVersion("")
			created := u.send(u.request("POST", object.GetAPIVersion(), resource), &object)
			if status, has := object.Object["status"]; has {
				created.Object["status"] = status
				u.send(u.request("PUT", object.GetAPIVersion(), resource, object.GetName(), "status"), created)
			}
		}
	}
	u.sh(operator + "scale deployment/" + operatorDeployment + " --replicas=1")
}

func (u *tenant) send(request *rest.Request, object *unstructured.Unstructured) *unstructured.Unstructured {
	content, err := object.MarshalJSON()
	require.NoError(u.t, err)
	content, err = request.SetHeader("Content-Type", "application/json").Body(content).DoRaw(u.t.Context())
	require.NoError(u.t, err, "%s", content)
	var answer unstructured.Unstructured
	require.NoError(u.t, answer.UnmarshalJSON(content))
	return &answer
}

// addBystanders creates 2,000 ConfigMaps and 2,000 Secrets of 100 KiB each. Half of that is in an
// annotation, as after `kubectl apply`, where a cache of metadata alone would still hold it.
func (u *tenant) addBystanders() {
	half := strings.Repeat("x", 50<<10)
	for i := range 2000 {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("bystander-", i), Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: half}}
		data, core := map[string]string{"text": half}, cluster.client.CoreV1()
		_, err := core.ConfigMaps(u.namespace).Create(u.t.Context(), &corev1.ConfigMap{ObjectMeta: meta, Data: data}, metav1.CreateOptions{})
		require.NoError(u.t, err)
		_, err = core.Secrets(u.namespace).Create(u.t.Context(), &corev1.Secret{ObjectMeta: meta, StringData: data}, metav1.CreateOptions{})
		require.NoError(u.t, err)
	}
}
