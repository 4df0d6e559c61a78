package operator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func (w *world) secretData(name string) (map[string]string, *corev1.Secret) {
	w.t.Helper()
	var secret corev1.Secret
	require.NoError(w.t, admin.Get(w.t.Context(), w.key(name), &secret))
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data, &secret
}

func TestEveryFormOfConfigReachesTheProgram(t *testing.T) {
	w := newWorld(t)
	w.ConfigMap("program", map[string]string{
		"Pulumi.dev.yaml": "config: {app:fromFile: file, app:text: hidden}",
		"Pulumi.yaml": manifest(`
config:
  {fromFile: {type: string}, text: {type: string}, count: {type: integer}, flag: {type: boolean}, list: {type: array, items: {type: string}},
   raw: {type: string}, parsed: {type: array, items: {type: string}}, old: {type: string}, new: {type: string}}
resources: {thing: {type: probe:index:Thing}}
outputs:
  plain: ["${fromFile}", "${text}", "${count}", "${flag}", "${list}", "${raw}", "${parsed}", "${thing.where}"]
  secrets: ["${old}", "${new}"]`),
	})
	w.ConfigMap("settings", map[string]string{"list": `["p"]`})
	w.Secret("database", map[string]string{"password": "first-password"})
	w.Stack("dev", fromProgram+`
config: {text: given, count: 3, flag: true, list: [x], "probe:region": north}
configRef: {raw: {name: settings, key: list}, parsed: {name: settings, key: list, json: true}}
secrets: {old: in-the-spec}
secretsRef: {new: {type: Secret, secret: {name: database, key: password}}}`)

	stack := w.AwaitReady("dev")

	assert.JSONEq(t, `["file", "given", 3, true, ["x"], "[\"p\"]", ["p"], "/north"]`, output(stack, "plain"))
	data, _ := w.secretData("dev-stack-outputs")
	assert.JSONEq(t, `["in-the-spec", "first-password"]`, data["secrets"])

	w.Secret("database", map[string]string{"password": "second-password"})
	w.Request("dev", "again")
	w.AwaitReady("dev")
	data, _ = w.secretData("dev-stack-outputs")
	assert.Contains(t, data["secrets"], "second-password", "each run reads its Secrets afresh")
	assert.Len(t, w.node.Jobs(), 2, "a Secret's edit does not itself rerun a settled Stack")
}

func TestVariablesReachTheProgramAndSecretsNothingElse(t *testing.T) {
	w := newWorld(t)
	w.ConfigMap("program", map[string]string{"__main__.py": testkit.Read(t, "testdata", "leaky", "__main__.py")})
	w.ConfigMap("whole", map[string]string{"T_MAP": "map", "T_BOTH": "map", "T_REF": "map"})
	w.Secret("whole", map[string]string{"T_BOTH": "sec", "S_WHOLE": "hush-whole-secret"})
	w.Secret("one", map[string]string{"key": "hush-one-key", "accessToken": "hush-access-token", "config": "hush-config-value"})
	w.Stack("dev", fromProgram+`
envs: [whole]
envSecrets: [whole]
accessTokenSecret: one
envRefs:
  T_REF: {type: Literal, literal: {value: ref}}
  T_TEMPLATE: {type: Literal, literal: {value: ref}}
  S_REF: {type: Secret, secret: {name: one, key: key, namespace: `+w.namespace+`}}
secretsRef: {token: {type: Secret, secret: {name: one, key: config}}}
config: {a.b: dotted}
workspaceReclaimPolicy: Retain
workspaceTemplate: {spec: {env: [{name: T_TEMPLATE, value: template}], podTemplate: {spec: {initContainers: [
  {name: extra, image: shell, volumeMounts: [{name: share, mountPath: /share}],
   command: [sh, -c, 'test -f /share/workspace/__main__.py && echo T_DOTENV=dotenv >> $PULUMI_ENV']}]}}}}`)

	stack := w.AwaitReady("dev")

	assert.JSONEq(t, `{"T_MAP": "map", "T_BOTH": "sec", "T_REF": "ref", "T_TEMPLATE": "template", "T_DOTENV": "dotenv"}`, output(stack, "plain_env"))
	assert.Equal(t, `"[secret]"`, output(stack, "nested"))
	assert.Equal(t, `"dotted"`, output(stack, "dotted"), "a key is not a path")
	for name, immutable := range map[string]bool{"dev-stack-outputs": false, stack.Status.LastUpdate.Name + "-stack-outputs": true} {
		data, secret := w.secretData(name)
		assert.JSONEq(t, `{"inner": ["hush-config-value"]}`, data["nested"])
		assert.JSONEq(t, `["hush-one-key"]`, data["unmarked"])
		assert.Equal(t, `"<text>"`, data["text"])
		assert.Equal(t, `["nested","unmarked"]`, secret.Annotations[v1.SecretOutputsAnnotation])
		assert.Equal(t, immutable, *secret.Immutable)
	}
	visible := w.visibleText()
	assert.Contains(t, visible, "leaking [secret] [secret] [secret] [secret]")

	w.Patch(stackNamed("dev"), "spec: {config: {crash: true}}")
	w.AwaitReason("dev", v1.RetryingAfterFailure, "crashing with [secret]")
	w.AwaitEvent("dev", "StackUpdateFailure")
	visible += w.visibleText()
	assert.NotContains(t, visible, "hush-")
	assert.NotContains(t, visible, passphrase)
}

// visibleText is all that can be read without the right to read Secrets.
func (w *world) visibleText() string {
	w.t.Helper()
	objects, err := kubectl("", "get", "stacks,jobs,pods,configmaps,events", "-n", w.namespace, "-o", "yaml")
	require.NoError(w.t, err)
	texts := []string{objects, w.OperatorLog()}
	for _, job := range w.node.Jobs() {
		texts = append(texts, w.node.Log(job.Name))
	}
	return strings.Join(texts, "\n")
}

func TestASecretOfAnotherOwnerIsNeitherOverwrittenNorSwept(t *testing.T) {
	w := newWorld(t)
	// A replicating tool copies labels too.
	w.Create(&corev1.Secret{StringData: map[string]string{"theirs": "kept"}, ObjectMeta: labelled("dev-stack-outputs", "dev")})
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram)
	w.AwaitValue("dev", "one")
	assert.Contains(t, w.AwaitEvent("dev", "StackOutputRetrievalFailure"), "belongs to something else")

	w.Delete(stackNamed("dev"))

	w.AwaitGone("dev")
	w.AwaitCount(&corev1.SecretList{}, 1)
	data, _ := w.secretData("dev-stack-outputs")
	assert.Equal(t, map[string]string{"theirs": "kept"}, data)
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog(), "without destroyOnFinalize, the resources stay")
}

func TestAURLsPasswordShowsNowhereHoweverItIsGiven(t *testing.T) {
	w := newWorld(t)
	w.ConfigMap("program", map[string]string{
		"Pulumi.yaml": "name: app\nruntime: {name: yaml, options: {compiler: sh print.sh}}",
		"print.sh": `for url in "$LITERAL" "$FROM_SECRET" "$FROM_MAP" "$WHOLE_SECRET" "$EXPANDED" "$IN_TEMPLATE" "$IN_POD" "$ONE_KEY"; do
	password=${url#*app:}; said="$said $url ${password%@*}"
done; echo "cannot reach$said" >&2; exit 1`,
	})
	w.Secret("one", map[string]string{"url": "postgres://app:hush-secret@db/x"})
	w.Secret("whole", map[string]string{"WHOLE_SECRET": "postgres://app:hush-whole@db/x"})
	w.ConfigMap("whole", map[string]string{"FROM_MAP": "postgres://app:hush-map@db/x"})
	w.ConfigMap("one", map[string]string{"url": "postgres://app:hush-key@db/x"})
	w.Stack("dev", fromProgram+`
envs: [whole]
envSecrets: [whole]
envRefs:
  LITERAL: {type: Literal, literal: {value: "postgres://app:hush-literal@db/x"}}
  EXPANDED: {type: Literal, literal: {value: "postgres://app:hush-expanded@$(POD_NAMESPACE)/x"}}
  FROM_SECRET: {type: Secret, secret: {name: one, key: url}}
workspaceTemplate:
  spec:
    env:
    - {name: IN_TEMPLATE, value: "postgres://app:hush-template@db/x"}
    - {name: ONE_KEY, valueFrom: {configMapKeyRef: {name: one, key: url}}}
    podTemplate: {spec: {containers: [{name: pulumi, env: [{name: IN_POD, value: "postgres://app:hush-pod@db/x"}]}]}}`)

	last := w.Await("dev", func(stack *v1.Stack) bool { return stack.Status.LastUpdate != nil }).Status.LastUpdate
	for place, text := range map[string]string{
		"status": last.Message, "event": w.AwaitEvent("dev", "StackUpdateFailure"), "pod's log": w.node.Log(last.Name), "operator's log": w.OperatorLog(),
	} {
		assert.NotContains(t, text, "hush", place)
	}
	assert.Contains(t, last.Message, "cannot reach postgres://app:[secret]@db/x [secret] [secret] [secret] postgres://app:[secret]@db/x [secret]")
	assert.Equal(t, 16, strings.Count(last.Message, "[secret]"), last.Message)
}

func TestOnlyALiteralThatNamesAVariableIsInThePod(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+`
envRefs:
  DB_PASSWORD: {type: Literal, literal: {value: "pa$$w$(rd"}}
  API_TOKEN: {type: Literal, literal: {value: "$(DB_PASSWORD)"}}`)

	w.AwaitReady("dev")
	values := map[string]string{}
	for _, variable := range w.node.Jobs()[0].Spec.Template.Spec.Containers[0].Env {
		values[variable.Name] = variable.Value
	}
	assert.Subset(t, values, map[string]string{"DB_PASSWORD": "", "API_TOKEN": "$(DB_PASSWORD)"})
}
