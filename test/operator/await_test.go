package operator_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

// patience bounds a wait for something that a broken operator would never do.
const patience = 3 * time.Minute

// fromAnyVersion starts a watch without waiting for the API server's cache of a quiet kind to catch up.
func fromAnyVersion() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

// awaitList fills list again at each change in the namespace, until done.
func (w *world) awaitList(what string, list client.ObjectList, done func() bool) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	empty := list.DeepCopyObject().(client.ObjectList)
	changes, err := admin.Watch(ctx, empty, client.InNamespace(w.namespace), fromAnyVersion())
	require.NoError(w.t, err)
	defer changes.Stop()
	for open := true; open; _, open = <-changes.ResultChan() {
		require.NoError(w.t, meta.SetList(list, []runtime.Object{}))
		require.NoError(w.t, admin.List(w.t.Context(), list, client.InNamespace(w.namespace)))
		if done() {
			return
		}
	}
	_ = meta.EachListItem(list, func(object runtime.Object) error { object.(client.Object).SetManagedFields(nil); return nil })
	seen, _ := yaml.Marshal(list)
	w.t.Fatalf("gave up waiting for %s:\n%s", what, seen)
}

// Await returns a Stack once the operator has seen its present spec and the test holds.
func (w *world) Await(name string, holds func(*v1.Stack) bool) (found *v1.Stack) {
	w.t.Helper()
	var stacks v1.StackList
	w.awaitList("Stack "+name, &stacks, func() bool {
		i := slices.IndexFunc(stacks.Items, func(stack v1.Stack) bool { return stack.Name == name })
		if i < 0 {
			return false
		}
		found = &stacks.Items[i]
		return found.Status.ObservedGeneration == found.Generation &&
			found.Status.ObservedReconcileRequest == found.Annotations[v1.ReconcileRequestAnnotation] && holds(found)
	})
	return found
}

func (w *world) AwaitReady(name string) *v1.Stack {
	w.t.Helper()
	return w.Await(name, isReady)
}

func isReady(stack *v1.Stack) bool {
	return meta.IsStatusConditionTrue(stack.Status.Conditions, v1.Ready)
}

func readyMessage(stack *v1.Stack) string {
	return cmp.Or(meta.FindStatusCondition(stack.Status.Conditions, v1.Ready), &metav1.Condition{}).Message
}

// AwaitValue waits for a Ready Stack whose output "value" is the given string.
func (w *world) AwaitValue(name, value string) *v1.Stack {
	w.t.Helper()
	return w.Await(name, func(stack *v1.Stack) bool { return isReady(stack) && output(stack, "value") == `"`+value+`"` })
}

func output(stack *v1.Stack, key string) string { return string(stack.Status.Outputs[key].Raw) }

// AwaitReason waits for Reconciling or Stalled to have the reason, and a message with each text. It checks how the conditions go together.
func (w *world) AwaitReason(name, reason string, texts ...string) *v1.Stack {
	w.t.Helper()
	stack := w.Await(name, func(stack *v1.Stack) bool {
		return slices.ContainsFunc(stack.Status.Conditions, func(condition metav1.Condition) bool {
			return condition.Reason == reason && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(condition.Message, text) })
		})
	})
	require.Len(w.t, stack.Status.Conditions, 2)
	notReady := v1.NotReadyInProgress
	if meta.IsStatusConditionTrue(stack.Status.Conditions, v1.Stalled) {
		notReady = v1.NotReadyStalled
	} else if slices.Contains([]string{v1.AwaitingApproval, v1.Queued, v1.Suspended}, reason) {
		notReady = reason
	}
	require.Equal(w.t, notReady, meta.FindStatusCondition(stack.Status.Conditions, v1.Ready).Reason)
	return stack
}

// AwaitRun returns the name of the run in flight.
func (w *world) AwaitRun(name string) string {
	w.t.Helper()
	return w.Await(name, func(stack *v1.Stack) bool { return stack.Status.CurrentUpdate != nil }).Status.CurrentUpdate.Name
}

func (w *world) AwaitGone(name string) {
	w.t.Helper()
	var stacks v1.StackList
	w.awaitList("Stack "+name+" to go", &stacks, func() bool {
		return !slices.ContainsFunc(stacks.Items, func(stack v1.Stack) bool { return stack.Name == name })
	})
}

// AwaitEvent returns the message of an event on a Stack.
func (w *world) AwaitEvent(name, reason string) (message string) {
	w.t.Helper()
	var events corev1.EventList
	w.awaitList("the event "+reason, &events, func() bool {
		for _, event := range events.Items {
			if event.InvolvedObject.Name == name && event.Reason == reason {
				message = event.Message
			}
		}
		return message != ""
	})
	return message
}

// AwaitCount waits until so many objects of a kind carry a Stack's label.
func (w *world) AwaitCount(list client.ObjectList, count int) {
	w.t.Helper()
	w.awaitList("objects to be swept", list, func() bool {
		found := 0
		require.NoError(w.t, meta.EachListItem(list, func(object runtime.Object) error {
			if object.(client.Object).GetLabels()[v1.StackNameLabel] != "" {
				found++
			}
			return nil
		}))
		return found == count
	})
}

func (w *world) AwaitNoPods() {
	w.t.Helper()
	w.AwaitCount(&batchv1.JobList{}, 0)
	w.AwaitCount(&corev1.PodList{}, 0)
}

// AwaitRunnerAt returns the run of a Stack once its runner has come to a gate, and the pod shows it as running.
func (w *world) AwaitRunnerAt(gate interface{ Await() }, name string) string {
	w.t.Helper()
	gate.Await()
	job := w.AwaitRun(name)
	var pods corev1.PodList
	w.awaitList("the runner", &pods, func() bool {
		return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Name == podOf(job) && pod.Status.Phase == corev1.PodRunning })
	})
	return job
}
