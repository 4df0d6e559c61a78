package executor

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

// Launch is all that the operator or the portal starts a runner with.
type Launch struct {
	Spec run.Spec
	// Key encrypts the result. run.NewKey makes one.
	Key []byte
	// Gate is nil for a runner that may begin at once.
	Gate *run.Gate
	// Env is added to the variables that the runner inherits from its server. It may hold secrets.
	Env map[string]string
	// Secrets holds texts to mask that only the server knows to be secret, such as the values of a Kubernetes Secret.
	// Order adds the rest.
	Secrets secrecy.Set
	// FileAccess applies only to a child process, which shares a disk with its server.
	FileAccess FileAccess

	// The rest matters only to a Job.

	// Runtime is the program's, for the choice of an image.
	Runtime string
	Pod     Pod
	// Fetch says which source to put in the runner's working directory. It is nil when there is nothing to fetch.
	Fetch *stage.Request
	// Snapshot names the ConfigMap that is mounted for Fetch.ConfigMap.
	Snapshot string
}

// FileAccess says which of the server's files a runner may or may not use, besides those that Launch.Env and its
// backend name. Each value may be an absolute path, a list of paths or a file:// URL. Other values are ignored.
type FileAccess struct {
	// Own maps the names of the runner's settings to their values. The runner may read and write the paths in them.
	Own map[string][]string
	// Foreign holds other runners' settings and secret files. Their paths are hidden, unless Own has them too.
	Foreign []string
	// Backends lists backend URLs whose state is hidden, except for the runner's own.
	Backends []string
	// Shared means that the server has several users, so a runner that cannot be confined must not start.
	Shared bool
}

// Pod is what a user may choose about a runner's pod. It is all visible in the pod's spec.
type Pod struct {
	// Labels and Annotations go on the Job and on its Secret.
	Labels, Annotations map[string]string

	Image              string
	ImagePullPolicy    corev1.PullPolicy
	ServiceAccountName string
	// Baseline runs the pod as the image's own user, and not under the restricted Pod Security profile.
	Baseline  bool
	Resources corev1.ResourceRequirements
	// Env wins over Launch.Env, which wins over EnvFrom.
	Env     []corev1.EnvVar
	EnvFrom []corev1.EnvFromSource
	// FetchEnv is for the fetch container.
	FetchEnv []corev1.EnvVar
	// Template is a strategic merge patch for the pod template.
	Template json.RawMessage
	// PullSecrets are added to those of the template.
	PullSecrets []string
	// Substitutes maps "Secret/NAME" or "ConfigMap/NAME" to the name of the object that the pod is to read in its place.
	Substitutes map[string]string
	// Anonymous runs the pod under the default service account with no token, whatever the rest says.
	Anonymous bool
}

// Order returns what the runner reads. It sets the options that hold for every server's run: the server supplies all of
// a stack's inputs and decides who owns the stack, and the runner's disk does not last.
func (l Launch) Order() run.Order {
	spec := l.Spec
	spec.Isolation.NoHome, spec.Isolation.NoKeptConfig, spec.Isolation.DisposableFolder = true, true, true
	spec.Options.Unattended, spec.Options.TakeOver = true, true
	spec.OrganizationFirst, spec.Report.Secrets = true, true
	return run.Order{Spec: spec, Key: l.Key, Gate: l.Gate, Hidden: slices.Compact(slices.Sorted(slices.Values(l.secrets())))}
}

// secrets returns the texts to mask. It leaves out secret config, which is already in the order, since an order must
// fit in a Kubernetes Secret.
func (l Launch) secrets() secrecy.Set {
	secrets := slices.Concat(l.Secrets, secrecy.InURLs(l.Spec.Backend))
	if l.Gate != nil {
		secrets = append(secrets, secrecy.Of(l.Gate.Token)...)
	}
	for name, value := range l.Env {
		secrets = append(secrets, secrecy.OfVariable(name, value)...)
	}
	for _, variable := range l.Pod.variables() {
		secrets = append(secrets, secrecy.OfVariable(variable.Name, variable.Value)...)
	}
	return secrets
}

// variables returns the variables of every container, since a failure may quote an init container's log too.
func (p Pod) variables() []corev1.EnvVar {
	var template corev1.PodTemplateSpec
	// Starting the Job reports a template that cannot be read.
	_ = json.Unmarshal(p.Template, &template)
	variables := slices.Concat(p.Env, p.FetchEnv)
	for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
		variables = append(variables, container.Env...)
	}
	return variables
}
