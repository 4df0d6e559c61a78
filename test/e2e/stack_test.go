//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

// settings are the backend, credentials and image of every Stack here, indented to go below `spec:`.
const settings = `
  backend: file:///data/state
  envRefs:
    PULUMI_CONFIG_PASSPHRASE: {type: Secret, secret: {name: passphrase, key: value}}
    STACKYARD_HOME: {type: Literal, literal: {value: /data/home}}
  workspaceTemplate:
    spec:
      image: ` + runnerImage + `
      podTemplate:
        spec:
          containers: [{name: pulumi, volumeMounts: [{name: data, mountPath: /data}]}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
`

// keepJob is the field that keeps a Job, and its log, after a success.
const keepJob = "workspaceReclaimPolicy: Retain"

// stack is a Stack whose Pulumi stack has the same name. Each field is one line of its spec.
func stack(name string, fields ...string) string {
	return fmt.Sprintf("---\napiVersion: pulumi.com/v1\nkind: Stack\nmetadata: {name: %s}\nspec:\n  stack: %[1]s\n  %s%s",
		name, strings.Join(fields, "\n  "), settings)
}

// page is a YAML program of the project "site" that deploys one file. The content is a YAML value.
func page(content string) files {
	return files{"Pulumi.yaml": `
name: site
runtime: yaml
resources:
  page:
    type: stackyard:index:File
    properties: {path: index.html, content: ` + content + `}
`}
}

// watch calls done with each version of the selected Stacks, from the present ones on, until it returns true.
func (u *tenant) watch(ctx context.Context, fieldSelector string, done func(*v1.Stack) bool) {
	u.t.Helper()
	request := func() *rest.Request {
		return u.request("GET", "pulumi.com/v1", "stacks").Param("fieldSelector", fieldSelector)
	}
	for { // the server ends a watch now and then
		var present v1.StackList
		content, err := request().DoRaw(ctx)
		require.NoError(u.t, err, "waiting for Stacks (%s)", fieldSelector)
		require.NoError(u.t, json.Unmarshal(content, &present))
		if slices.ContainsFunc(present.Items, func(s v1.Stack) bool { return done(&s) }) {
			return
		}
		stream, err := request().Param("watch", "true").Param("resourceVersion", present.ResourceVersion).Stream(ctx)
		require.NoError(u.t, err)
		if follow(stream, done) {
			return
		}
	}
}

func follow(stream io.ReadCloser, done func(*v1.Stack) bool) bool {
	defer func() { _ = stream.Close() }()
	for events := json.NewDecoder(stream); ; {
		var event struct{ Object v1.Stack }
		if events.Decode(&event) != nil {
			return false
		}
		if done(&event.Object) {
			return true
		}
	}
}

// await gives the first version of a Stack of which done is true.
func (u *tenant) await(name string, done func(*v1.Stack) bool) (found *v1.Stack) {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	defer cancel()
	u.watch(ctx, "metadata.name="+name, func(s *v1.Stack) bool {
		found = s
		return done(s)
	})
	return found
}

// awaitRun waits for the end of a run other than the last ones of the earlier versions.
func (u *tenant) awaitRun(name string, earlier ...*v1.Stack) *v1.Stack {
	u.t.Helper()
	return u.await(name, func(s *v1.Stack) bool {
		if len(earlier) == 0 && s.Status.LastUpdate == nil {
			require.Empty(u.t, stall(s), "Stack %s stalled", name)
		}
		return s.Status.LastUpdate != nil &&
			!slices.ContainsFunc(earlier, func(old *v1.Stack) bool { return old.Status.LastUpdate.Name == s.Status.LastUpdate.Name })
	})
}

// awaitSuccess is awaitRun for a run that must succeed at its first attempt.
func (u *tenant) awaitSuccess(name string, earlier ...*v1.Stack) *v1.Stack {
	u.t.Helper()
	last := u.awaitRun(name, earlier...).Status.LastUpdate
	require.Equal(u.t, v1.Succeeded, last.State, last.Message)
	return u.awaitReady(name)
}

// awaitFailure is awaitRun for a run that must fail.
func (u *tenant) awaitFailure(name string) *v1.Stack {
	u.t.Helper()
	failed := u.await(name, func(s *v1.Stack) bool { return s.Status.LastUpdate != nil })
	require.Equal(u.t, v1.Failed, failed.Status.LastUpdate.State)
	return failed
}

// awaitReady lets any failures pass.
func (u *tenant) awaitReady(name string) *v1.Stack {
	u.t.Helper()
	return u.await(name, isReady)
}

func isReady(s *v1.Stack) bool {
	return meta.IsStatusConditionTrue(s.Status.Conditions, v1.Ready) && s.Status.ObservedGeneration == s.Generation
}

// stall gives "reason: message" for a stalled Stack, and otherwise "".
func stall(s *v1.Stack) string {
	if condition := meta.FindStatusCondition(s.Status.Conditions, v1.Stalled); condition != nil {
		return condition.Reason + ": " + condition.Message
	}
	return ""
}

func output(s *v1.Stack, key string) string { return string(s.Status.Outputs[key].Raw) }
