//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestAProgramInEachLanguageRunsFromAConfigMap(t *testing.T) {
	t.Parallel()
	for _, language := range []string{"typescript", "python", "go", "yaml"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			u := newTenant(t)
			u.sh(`cp -r "$EXAMPLES/` + language + `" my-program`)
			u.sh(`
kubectl create configmap my-program --from-file=./my-program/
kubectl apply -f - <<EOF
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: my-stack}
spec:
  stack: dev
  configMapSource: {name: my-program}
  config: {title: From a ConfigMap}
  destroyOnFinalize: true` + settings + `EOF`)
			ready := u.awaitSuccess("my-stack")
			assert.Equal(t, `"/data/home/files/hello-`+language+`/dev/index.html"`, output(ready, "page"))
			assert.Contains(t, u.deployed("hello-" + language + "/dev")["index.html"], "<h1>From a ConfigMap</h1>")
			assert.Regexp(t, `my-stack +succeeded .* True`, u.sh("kubectl get stacks"))

			// Destroy needs neither the ConfigMap nor the dependencies.
			u.sh("kubectl delete configmap my-program; kubectl delete stack my-stack")
			assert.Empty(t, u.deployed("hello-"+language+"/dev"))
		})
	}
}

func TestAnEditRedeploysEveryStackOfAConfigMap(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.apply(stack("blue", "configMapSource: {name: site}") + stack("green", "configMapSource: {name: site}"))
	assert.Contains(t, stall(u.await("blue", func(s *v1.Stack) bool { return stall(s) != "" })), v1.SourceUnavailable)

	u.publish("site", page(`"first, on ${pulumi.stack}"`))
	blue, green := u.awaitReady("blue"), u.awaitReady("green")
	assert.Equal(t, files{"blue/index.html": "first, on blue", "green/index.html": "first, on green"}, u.deployed("site"))

	// A run for the label would be the next one, and deploy the old text.
	u.sh("kubectl label configmap site team=web")
	u.publish("site", page(`"second, on ${pulumi.stack}"`))
	edited := u.awaitSuccess("blue", blue)
	u.awaitSuccess("green", green)
	assert.Equal(t, files{"blue/index.html": "second, on blue", "green/index.html": "second, on green"}, u.deployed("site"))

	// The CLI reads the same ConfigMap, as the same revision.
	inspected := u.sh("STACKYARD_HOME=$PWD/home stackyard inspect --json configmap://" + u.namespace + "/site")
	assert.Contains(t, inspected, edited.Status.LastUpdate.LastSuccessfulCommit)
	assert.NotContains(t, inspected, blue.Status.LastUpdate.LastSuccessfulCommit)
}

func TestAnEditDoesNotReachARunInFlight(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	held, next := u.gate("held"), u.gate("next")
	program := func(g gate, text string) files {
		return files{"text": text, "Pulumi.yaml": `
name: site
runtime: yaml
resources:
  wait: {type: probe:index:Thing, properties: {gate: "` + g.url() + `", value: text}}
outputs:
  text: {"fn::readFile": "${wait.late}"}
`}
	}
	u.publish("site", program(held, "first"))
	u.apply(stack("dev", "configMapSource: {name: site}"))
	held.await()
	u.publish("site", program(next, "second"))
	held.open()
	next.await()
	first := u.awaitRun("dev")
	assert.Equal(t, `"first"`, output(first, "text"))
	next.open()
	assert.Equal(t, `"second"`, output(u.awaitSuccess("dev", first), "text"))
}

func TestDestroyCanRunTheProgramAfterItsConfigMapIsGone(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.publish("site", page("hello"))
	u.apply(stack("dev", "configMapSource: {name: site}", "destroyOnFinalize: true", "runProgram: true"))
	u.awaitSuccess("dev")
	require.Equal(t, files{"index.html": "hello"}, u.deployed("site/dev"))

	u.sh("kubectl delete configmap site; kubectl delete stack dev")
	assert.Empty(t, u.deployed("site/dev"))
}

func TestPackKeepsTheFileThatFromFileDrops(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write("site", testkit.Merge(page(`{"fn::readFile": www/index.html}`), files{"www/index.html": "packed"}))
	u.sh("kubectl create configmap site --from-file=site")
	u.apply(stack("dev", "configMapSource: {name: site}"))
	assert.Regexp(t, `(?s)www/index.html: no such file or directory.*stackyard pack`, u.awaitFailure("dev").Status.LastUpdate.Message)

	u.sh("stackyard pack site --name site | kubectl apply -f -")
	u.awaitReady("dev")
	assert.Equal(t, files{"index.html": "packed"}, u.deployed("site/dev"))
}

func TestKustomizeGeneratesTheConfigMap(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write(".", files{
		"name-reference.yaml": testkit.Read(t, testkit.Repo("deploy", "kustomize", "name-reference.yaml")),
		"kustomization.yaml": `
resources: [stack.yaml]
configurations: [name-reference.yaml]
configMapGenerator: [{name: site, files: [site/Pulumi.yaml, shared/index.html]}]
`,
		"stack.yaml": stack("dev", "configMapSource: {name: site, dir: site, items: "+
			"[{key: Pulumi.yaml, path: site/Pulumi.yaml}, {key: index.html, path: site/www/index.html}]}"),
		"site/Pulumi.yaml":  page(`{"fn::readFile": www/index.html}`)["Pulumi.yaml"],
		"shared/index.html": "generated",
	})
	u.sh("kubectl apply -k .")
	assert.Regexp(t, `^site-\w{10}$`, u.awaitSuccess("dev").Spec.ConfigMapSource.Name)
	assert.Equal(t, files{"index.html": "generated"}, u.deployed("site/dev"))
}

func TestSubPrograms(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	child := func(name string) string {
		return strings.ReplaceAll(`
name: NAME
runtime: yaml
config:
  text: {type: string}
resources:
  file: {type: stackyard:index:File, properties: {path: NAME.txt, content: "${text}"}}
outputs:
  said: "NAME: ${text}"
`, "NAME", name)
	}
	u.publish("far", files{"Pulumi.yaml": child("far")})
	u.write("tree", files{"near/Pulumi.yaml": child("near"), "site/Pulumi.yaml": `
name: site
runtime: yaml
resources:
  near: {type: stackyard:index:Program, properties: {source: ../near, config: {text: hello}}}
  far:
    type: stackyard:index:Program
    properties: {source: "configmap://` + u.namespace + `/far", config: {text: "${near.outputs.said}"}}
outputs:
  said: ${far.outputs.said}
`})
	u.sh("stackyard pack tree --name tree | kubectl apply -f -")
	u.apply(stack("dev", "configMapSource: {name: tree, dir: site}"))
	assert.Contains(t, u.awaitFailure("dev").Status.LastUpdate.Message, "reading it is forbidden")

	u.sh(`
		kubectl create role read-far --verb=get --resource=configmaps --resource-name=far
		kubectl create rolebinding read-far --role=read-far --serviceaccount=` + u.namespace + `:default
		kubectl annotate stack dev pulumi.com/reconciliation-request=again`)
	assert.Equal(t, `"far: near: hello"`, output(u.awaitReady("dev"), "said"))
	assert.Equal(t, files{"near.txt": "hello", "far.txt": "near: hello"}, u.deployed("site/dev"))
}
