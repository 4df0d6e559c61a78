package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// variableReference is what the kubelet expands, in a value that the pod itself holds.
var variableReference = regexp.MustCompile(`\$\([A-Za-z_][\w.-]*\)`)

// inputs are a run's variables and config, read afresh for each run.
type inputs struct {
	*valueReader
	env     map[string]string
	podEnv  []corev1.EnvVar
	envFrom []corev1.EnvFromSource
	config  map[string]run.Value
	// secrets are those that the launch cannot find by itself: what came from a Secret, and what the kubelet will read.
	secrets secrecy.Set
	// wholeBackend is the backend that one of the objects in envFrom names.
	wholeBackend string
}

const backendVariable = "PULUMI_BACKEND_URL"

// backend is the URL that the run's variables give, as far as the controller reads them.
func (in *inputs) backend(template []corev1.EnvVar) string {
	for _, variable := range slices.Backward(template) {
		if variable.Name == backendVariable {
			return variable.Value
		}
	}
	return cmp.Or(in.env[backendVariable], in.wholeBackend)
}

// readInputs reads them once for a run.
func (p *pass) readInputs(ctx context.Context, next *nextRun) error {
	if next.inputs != nil {
		return nil
	}
	in := &inputs{valueReader: next.values, env: map[string]string{}, config: map[string]run.Value{}}
	steps := []func(context.Context) error{in.readWholeObjects, in.readVariables, in.readTemplateSecrets}
	// A run from state takes its config from there.
	if p.runsProgram(next) {
		steps = append(steps, in.readConfig, in.readSecretConfig)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	next.inputs = in
	return nil
}

func (p *pass) runsProgram(next *nextRun) bool {
	return next.operation == run.Up || next.operation == run.Preview || (!isUpkeep(next.purpose) && p.templates.destroyRunsProgram(p.stack.Spec))
}

func sortedKeys[V any](values map[string]V) []string { return slices.Sorted(maps.Keys(values)) }

func (in *inputs) hide(secret string) { in.secrets = append(in.secrets, secrecy.Of(secret)...) }

// hideAll takes variables that the kubelet will read from a Secret, or from a ConfigMap.
func (in *inputs) hideAll(kind string, variables map[string][]byte) {
	for name, value := range variables {
		if kind == kindSecret {
			in.hide(string(value))
		} else {
			in.secrets = append(in.secrets, secrecy.OfVariable(name, string(value))...)
		}
	}
}

func (in *inputs) readWholeObjects(ctx context.Context) error {
	for _, name := range in.stack.Spec.Envs {
		data, err := in.all(ctx, "envs", kindConfigMap, name)
		if err != nil {
			return err
		}
		in.hideAll(kindConfigMap, data)
		in.wholeBackend = cmp.Or(string(data[backendVariable]), in.wholeBackend)
		in.envFrom = append(in.envFrom, corev1.EnvFromSource{
			ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
		})
	}
	for _, name := range in.stack.Spec.EnvSecrets {
		data, err := in.all(ctx, "envSecrets", kindSecret, name)
		if err != nil {
			return err
		}
		in.hideAll(kindSecret, data)
		in.wholeBackend = cmp.Or(string(data[backendVariable]), in.wholeBackend)
		in.envFrom = append(in.envFrom, corev1.EnvFromSource{
			SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
		})
	}
	return nil
}

func (in *inputs) readVariables(ctx context.Context) error {
	spec := in.stack.Spec
	if spec.Backend != "" {
		in.env[backendVariable] = spec.Backend
	}
	if spec.AccessTokenSecret != "" {
		token, err := in.one(ctx, "accessTokenSecret", kindSecret, spec.AccessTokenSecret, "accessToken")
		if err != nil {
			return err
		}
		in.env["PULUMI_ACCESS_TOKEN"] = token
		in.hide(token)
	}
	for _, name := range sortedKeys(spec.EnvRefs) {
		ref := spec.EnvRefs[name]
		value, err := in.resolve(ctx, "envRefs."+name, ref)
		switch {
		case err != nil:
			return err
		case ref.Type == v1.RefSecret:
			in.hide(value)
		case variableReference.MatchString(value):
			in.podEnv = append(in.podEnv, corev1.EnvVar{Name: name, Value: value})
			continue
		}
		in.env[name] = value
	}
	return nil
}

// readTemplateSecrets learns what to hide of the objects that the kubelet will read. One that is missing is the kubelet's to report.
func (in *inputs) readTemplateSecrets(ctx context.Context) (failure error) {
	read := func(kind, name string) map[string][]byte {
		data, err := in.all(ctx, "workspaceTemplate", kind, name)
		if !isStall(err) {
			failure = cmp.Or(failure, err)
		}
		return data
	}
	workspace, pod := in.templates.workspace.Spec, in.templates.pod.Spec
	// Volumes are read only so that they are copied for a destroy.
	job.EachReference(&pod, func(kind string, name *string) { read(kind, *name) })
	containers := slices.Concat(pod.InitContainers, pod.Containers, []corev1.Container{{Env: workspace.Env, EnvFrom: workspace.EnvFrom}})
	for _, container := range containers {
		for _, variable := range container.Env {
			switch from := variable.ValueFrom; {
			case from != nil && from.SecretKeyRef != nil:
				in.hide(string(read(kindSecret, from.SecretKeyRef.Name)[from.SecretKeyRef.Key]))
			case from != nil && from.ConfigMapKeyRef != nil:
				in.hideAll(kindConfigMap, map[string][]byte{variable.Name: read(kindConfigMap, from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]})
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				in.hideAll(kindSecret, read(kindSecret, from.SecretRef.Name))
			} else if from.ConfigMapRef != nil {
				in.hideAll(kindConfigMap, read(kindConfigMap, from.ConfigMapRef.Name))
			}
		}
	}
	return failure
}

func (in *inputs) readConfig(ctx context.Context) error {
	for key, value := range in.stack.Spec.Config {
		in.config[key] = configValue(value.Raw)
	}
	for _, key := range sortedKeys(in.stack.Spec.ConfigRef) {
		ref := in.stack.Spec.ConfigRef[key]
		text, err := in.one(ctx, "configRef."+key, kindConfigMap, ref.Name, ref.Key)
		switch {
		case err != nil:
			return err
		case !ref.JSON:
			in.config[key] = run.Value{Text: text}
		case json.Valid([]byte(text)):
			in.config[key] = configValue([]byte(text))
		default:
			return stallf(v1.SpecInvalid, "configRef.%s: the key %q of ConfigMap %s is not JSON; correct it, or remove json: true", key, ref.Key, ref.Name)
		}
	}
	return nil
}

// configValue spells JSON as Pulumi's config does: a scalar as its text, and a list or a map as JSON.
func configValue(raw []byte) run.Value {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return run.Value{Text: text}
	}
	text = strings.TrimSpace(string(raw))
	return run.Value{Text: text, Object: strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")}
}

func (in *inputs) readSecretConfig(ctx context.Context) error {
	for key, text := range in.stack.Spec.Secrets {
		in.config[key] = run.Value{Text: text, Secret: true}
	}
	for _, key := range sortedKeys(in.stack.Spec.SecretsRef) {
		text, err := in.resolve(ctx, "secretsRef."+key, in.stack.Spec.SecretsRef[key])
		if err != nil {
			return err
		}
		in.config[key] = run.Value{Text: text, Secret: true}
	}
	return nil
}
