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

// variableReference matches $(NAME). The kubelet expands it only in a value that is written in the pod's spec, not in
// one from a Secret.
var variableReference = regexp.MustCompile(`\$\([A-Za-z_][\w.-]*\)`)

// inputs are a run's variables and config, read afresh for each run.
type inputs struct {
	*valueReader
	env     map[string]string
	podEnv  []corev1.EnvVar
	envFrom []corev1.EnvFromSource
	config  map[string]run.Value
	// secrets holds the texts to mask that executor.Launch cannot find by itself: values from Secrets, and values that
	// the kubelet will read.
	secrets secrecy.Set
	// envFromBackend is the backend URL, if a Secret or a ConfigMap in envFrom sets it.
	envFromBackend string
}

const backendVariable = "PULUMI_BACKEND_URL"

// backend returns the run's PULUMI_BACKEND_URL, or "" if none of the variables that the operator reads sets it.
func (in *inputs) backend(template []corev1.EnvVar) string {
	for _, variable := range slices.Backward(template) {
		if variable.Name == backendVariable {
			return variable.Value
		}
	}
	return cmp.Or(in.env[backendVariable], in.envFromBackend)
}

// readInputs fills in next.inputs, unless that has been done.
func (r *reconciliation) readInputs(ctx context.Context, next *nextRun) error {
	if next.inputs != nil {
		return nil
	}
	in := &inputs{valueReader: next.values, env: map[string]string{}, config: map[string]run.Value{}}
	readers := []func(context.Context) error{in.readEnvFrom, in.readVariables, in.readTemplateSecrets}
	// A run that does not execute the program takes its config from the state.
	if r.runsProgram(next) {
		readers = append(readers, in.readConfig, in.readSecretConfig)
	}
	for _, read := range readers {
		if err := read(ctx); err != nil {
			return err
		}
	}
	next.inputs = in
	return nil
}

func (r *reconciliation) runsProgram(next *nextRun) bool {
	return next.operation == run.Up || next.operation == run.Preview || (!isMaintenance(next.purpose) && r.templates.destroyRunsProgram(r.stack.Spec))
}

func sortedKeys[V any](values map[string]V) []string { return slices.Sorted(maps.Keys(values)) }

func (in *inputs) maskSecret(secret string) { in.secrets = append(in.secrets, secrecy.Of(secret)...) }

// maskVariables adds the variables of a Secret or a ConfigMap to the texts to mask: all of a Secret's, and those of a
// ConfigMap that look secret.
func (in *inputs) maskVariables(kind string, variables map[string][]byte) {
	for name, value := range variables {
		if kind == kindSecret {
			in.maskSecret(string(value))
		} else {
			in.secrets = append(in.secrets, secrecy.OfVariable(name, string(value))...)
		}
	}
}

func (in *inputs) readEnvFrom(ctx context.Context) error {
	for _, name := range in.stack.Spec.Envs {
		data, err := in.readObject(ctx, "envs", kindConfigMap, name)
		if err != nil {
			return err
		}
		in.maskVariables(kindConfigMap, data)
		in.envFromBackend = cmp.Or(string(data[backendVariable]), in.envFromBackend)
		in.envFrom = append(in.envFrom, corev1.EnvFromSource{
			ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
		})
	}
	for _, name := range in.stack.Spec.EnvSecrets {
		data, err := in.readObject(ctx, "envSecrets", kindSecret, name)
		if err != nil {
			return err
		}
		in.maskVariables(kindSecret, data)
		in.envFromBackend = cmp.Or(string(data[backendVariable]), in.envFromBackend)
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
		token, err := in.readKey(ctx, "accessTokenSecret", kindSecret, spec.AccessTokenSecret, "accessToken")
		if err != nil {
			return err
		}
		in.env["PULUMI_ACCESS_TOKEN"] = token
		in.maskSecret(token)
	}
	for _, name := range sortedKeys(spec.EnvRefs) {
		ref := spec.EnvRefs[name]
		value, err := in.resolve(ctx, "envRefs."+name, ref)
		switch {
		case err != nil:
			return err
		case ref.Type == v1.RefSecret:
			in.maskSecret(value)
		case variableReference.MatchString(value):
			in.podEnv = append(in.podEnv, corev1.EnvVar{Name: name, Value: value})
			continue
		}
		in.env[name] = value
	}
	return nil
}

// readTemplateSecrets finds the values to mask in the objects that the workspace template refers to. A missing object
// is left for the kubelet to report.
func (in *inputs) readTemplateSecrets(ctx context.Context) (failure error) {
	read := func(kind, name string) map[string][]byte {
		data, err := in.readObject(ctx, "workspaceTemplate", kind, name)
		if !isStall(err) {
			failure = cmp.Or(failure, err)
		}
		return data
	}
	workspace, pod := in.templates.workspace.Spec, in.templates.pod.Spec
	// Read every object that the pod refers to, volumes too, so that copyInputs retains it for a destroy.
	job.EachReference(&pod, func(kind string, name *string) { read(kind, *name) })
	containers := slices.Concat(pod.InitContainers, pod.Containers, []corev1.Container{{Env: workspace.Env, EnvFrom: workspace.EnvFrom}})
	for _, container := range containers {
		for _, variable := range container.Env {
			switch from := variable.ValueFrom; {
			case from != nil && from.SecretKeyRef != nil:
				in.maskSecret(string(read(kindSecret, from.SecretKeyRef.Name)[from.SecretKeyRef.Key]))
			case from != nil && from.ConfigMapKeyRef != nil:
				in.maskVariables(kindConfigMap, map[string][]byte{variable.Name: read(kindConfigMap, from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]})
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				in.maskVariables(kindSecret, read(kindSecret, from.SecretRef.Name))
			} else if from.ConfigMapRef != nil {
				in.maskVariables(kindConfigMap, read(kindConfigMap, from.ConfigMapRef.Name))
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
		text, err := in.readKey(ctx, "configRef."+key, kindConfigMap, ref.Name, ref.Key)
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

// configValue converts JSON to a Pulumi config value: a scalar becomes its text, and a list or a map stays JSON.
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
