// Package chart_test renders deploy/chart with helm.
package chart_test

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// objects are by "Kind/name".
type objects map[string]*unstructured.Unstructured

func parse(t *testing.T, manifests string) objects {
	t.Helper()
	found := objects{}
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var content map[string]any
		if err := documents.Decode(&content); errors.Is(err, io.EOF) {
			return found
		} else if require.NoError(t, err); content == nil {
			continue
		}
		object := &unstructured.Unstructured{Object: content}
		found[object.GetKind()+"/"+object.GetName()] = object
		// A misspelt or misplaced field would otherwise be dropped without a word.
		if typed, err := scheme.Scheme.New(object.GroupVersionKind()); err == nil {
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(content, typed, true), object.GetName())
		}
	}
}

func helm(t *testing.T, values string) testkit.Output {
	t.Helper()
	m := testkit.New(t)
	m.Write(".", testkit.Files{"image.yaml": "image: stackyard:test", "values.yaml": values})
	return m.Start(m.Program(testkit.Tool(t, "helm", "bin", "helm"),
		"template", "acme", testkit.Repo("deploy", "chart"), "--namespace", "platform", "--values", "image.yaml,values.yaml"))()
}

func render(t *testing.T, values string) objects {
	t.Helper()
	output := helm(t, values)
	require.Zero(t, output.Status, "%s", output)
	return parse(t, output.Stdout)
}

func (o objects) pod(t *testing.T, name string) corev1.PodSpec {
	t.Helper()
	require.Contains(t, slices.Collect(maps.Keys(o)), name)
	// A Deployment has its pod in the same place.
	var workload appsv1.StatefulSet
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(o[name].Object, &workload))
	return workload.Spec.Template.Spec
}

func TestTheOperatorIsThatOfStackyardInstall(t *testing.T) {
	t.Parallel()
	for values, flags := range map[string][]string{
		"{}": {"--image=stackyard:test"},
		"{image: example.com/stackyard:1, operator: {singleNamespace: true, replicas: 2, args: ['--allowed-git-hosts=*.example.com']}}": {
			"--image=example.com/stackyard:1", "--single-namespace", "--replicas=2", "--allowed-git-hosts=*.example.com",
		},
	} {
		installed := parse(t, testkit.New(t).Run(append([]string{"install", "-n", "platform"}, flags...)...).Stdout)
		delete(installed, "Namespace/platform")
		charted := render(t, values)
		require.ElementsMatch(t, slices.Collect(maps.Keys(installed)), slices.Collect(maps.Keys(charted)))
		for name, object := range installed {
			if kind := object.GetKind(); kind == "CustomResourceDefinition" || strings.HasPrefix(kind, "ValidatingAdmissionPolicy") {
				require.NoError(t, unstructured.SetNestedField(object.Object, "keep", "metadata", "annotations", "helm.sh/resource-policy"))
			}
			assert.Equal(t, object.Object, charted[name].Object, "%s: run `make generate`, or edit deploy/chart/templates/operator.yaml", name)
		}
	}
}

func TestThePortalAloneOnSQLite(t *testing.T) {
	t.Parallel()
	rendered := render(t, `
operator: {enabled: false}
portal: {enabled: true, url: "https://portal.example.com", runner: {kind: process}}`)
	assert.ElementsMatch(t, []string{
		"ServiceAccount/acme-portal", "Service/acme-portal", "Service/acme-portal-metrics", "StatefulSet/acme-portal",
	}, slices.Collect(maps.Keys(rendered)))
	claims, _, _ := unstructured.NestedSlice(rendered["StatefulSet/acme-portal"].Object, "spec", "volumeClaimTemplates")
	assert.Len(t, claims, 1)
	pod := rendered.pod(t, "StatefulSet/acme-portal")
	assert.Contains(t, pod.Containers[0].Args, "--drain=10m")
	assert.Greater(t, *pod.TerminationGracePeriodSeconds, int64(600))
}

func TestServeHasEveryFlagThatTheChartGivesIt(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	for name, values := range map[string]string{
		"Deployment/acme-portal":  everything,
		"StatefulSet/acme-portal": "portal: {enabled: true, url: 'http://localhost:8080', runner: {kind: process}}",
	} {
		container := render(t, values).pod(t, name).Containers[0]
		// Flags are parsed before help is given.
		m.Run(slices.Concat(container.Command[1:], container.Args, []string{"--help"})...)
	}
}

const everything = `
imagePullPolicy: Always
imagePullSecrets: [{name: registry}]
operator: {nodeSelector: {pool: system}, tolerations: [{operator: Exists}]}
portal:
  enabled: true
  url: https://portal.example.com:8443
  database: postgres
  replicas: 3
  secretName: portal
  backend: s3://state?region=eu-west-1&awssdk=v2
  catalog: {templates: [{name: site, source: "https://git.example.com/t.git//site", parameters: {zip: {value: "007"}}}]}
  runner: {namespace: runs, image: "example.com/tools:1"}
  oidc: {issuer: "https://login.example.com", clientId: "123"}
  ingress: {enabled: true, className: public, tlsSecretName: certificate}
  env: [{name: STACKYARD_MAX_RUN_TIME, value: 4h}]
  volumes: [{name: policies, configMap: {name: policies}}]
  volumeMounts: [{name: policies, mountPath: /policies}]
  nodeSelector: {pool: web}`

func TestBothWithReplicasOnPostgreSQL(t *testing.T) {
	t.Parallel()
	rendered := render(t, everything)
	assert.Equal(t, map[string]string{"pool": "system"}, rendered.pod(t, "Deployment/stackyard-operator").NodeSelector)
	pod := rendered.pod(t, "Deployment/acme-portal")
	assert.Equal(t, map[string]string{"pool": "web"}, pod.NodeSelector)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "registry"}}, pod.ImagePullSecrets)
	assert.Subset(t, pod.Containers[0].Args, []string{
		"--backend=s3://state?region=eu-west-1&awssdk=v2", "--runner-namespace=runs", "--runner-url=http://acme-portal.platform.svc",
		"--program-image=example.com/tools:1",
	})
	assert.Contains(t, rendered, "PodDisruptionBudget/acme-portal")
	assert.Equal(t, "runs", rendered["Role/acme-portal"].GetNamespace())
	assert.Equal(t, "runs", rendered["RoleBinding/acme-portal"].GetNamespace())

	rules, _, _ := unstructured.NestedSlice(rendered["Ingress/acme-portal"].Object, "spec", "rules")
	assert.Equal(t, "portal.example.com", rules[0].(map[string]any)["host"])
	catalog, _, _ := unstructured.NestedString(rendered["ConfigMap/acme-portal-catalog"].Object, "data", "catalog.yaml")
	assert.Contains(t, catalog, `value: "007"`)
}

func TestValuesThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	const portal = "operator: {enabled: false}\nportal: {enabled: true, url: 'https://portal.example.com', "
	for values, words := range map[string]string{
		"operator: {enabled: false}":               "nothing to install",
		"image: ''":                                "none is published",
		"operator: {replica: 2}":                   "replica",
		"portal: {enabled: true}":                  "set portal.url",
		portal + "}":                               "set portal.backend",
		portal + "backend: 's3://a', replicas: 2}": "SQLite serves one replica",
		portal + "database: postgres}":             "set portal.secretName",
		portal + "database: postgres, secretName: a, runner: {kind: process}}":                       "set portal.runner.kind to job",
		portal + "backend: 's3://a', catalog: {admins: [a]}, catalogConfigMap: a}":                   "not both",
		portal + "backend: 's3://a', oidc: {clientId: a}}":                                           "takes both",
		portal + "backend: 'postgres://a:hunter2@db/state'}":                                         "STACKYARD_BACKEND_URL",
		portal + "backend: 'postgres://db/state?user=a&password=hunter2'}":                           "STACKYARD_BACKEND_URL",
		portal + "backend: 's3://a', args: [--database, 'postgres://db/portal']}":                    "STACKYARD_DATABASE_URL",
		portal + "backend: 's3://a', env: [{name: STACKYARD_KEY, value: hunter2}]}":                  "STACKYARD_KEY in clear",
		portal + "backend: 's3://a', env: [{name: DB, value: 'postgres://db?sslpassword=hunter2'}]}": "DB in clear",
		portal + "backend: 's3://a', env: [{name: DB, value: 'postgres://$(USER):hunter2@db'}]}":     "DB in clear",
		portal + "backend: 's3://a', env: [{name: DB, value: 'postgres://a:hunter2/x@db'}]}":         "DB in clear",
		portal + "backend: 's3://a', env: [{name: DB, value: 'host=db password=hunter2'}]}":          "DB in clear",
		portal + "catalog: {targets: [{backend: 'postgres://a:hunter2@db'}]}}":                       "fromEnv",
		"portal: {enabled: true, url: 'https://example.com/portal'}":                                 "/portal/url",
		"portal: {enabled: true, url: 'https://example.com', backend: 's3://a'}":                     "set portal.runner.namespace",
	} {
		output := helm(t, values)
		assert.NotZero(t, output.Status, values)
		assert.Contains(t, output.Stderr, words)
		assert.NotContains(t, output.Stderr, "hunter2")
	}
	render(t, portal+"backend: 's3://a', runner: {namespace: runs}, env: [{name: DB, value: 'postgres://a:$(PW)@db?sslpassword=$(KEY_PW)'}]}")
	render(t, portal+"backend: 's3://a', env: [{name: DB, value: 'password=$(PW) host=db'}, {name: REGISTRY, value: 'https://npm.example.com:8443/@acme'}]}")
}
