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
	// Env is all that the runner gets beyond the executor's own allow-list. It may hold secrets.
	Env map[string]string
	// Secrets are those that only the server can tell, such as the values of a Kubernetes Secret. Order finds the others.
	Secrets secrecy.Set
	// Reach matters only to a child process, which shares a disk with its server.
	Reach Reach

	// The rest matters only to a Job.

	// Runtime is the program's, for the choice of an image.
	Runtime string
	Pod     Pod
	// Plan lays the program out in the runner's working directory. It is nil when there is nothing to fetch.
	Plan *stage.Plan
	// Snapshot names the ConfigMap of Plan.ConfigMap.
	Snapshot string
}

// Reach says which of the server's files are a runner's business, beyond those that Launch.Env and its backend name.
// Any text in it may be an absolute path, a list of them or a file:// URL. Other text is ignored.
type Reach struct {
	// Own are the settings, by name, whose paths the runner may read and write.
	Own map[string][]string
	// Foreign are the settings and the secret files of others. They are hidden, unless they are the runner's too.
	Foreign []string
	// Backends are hidden too, apart from the runner's own.
	Backends []string
	// Shared says that the server has users who must be kept apart.
	Shared bool
}

// Pod is what a user may choose about a runner's pod. All of it can be read in the pod's spec.
type Pod struct {
	// Labels and Annotations go on the Job and on its Secret.
	Labels, Annotations map[string]string

	Image              string
	ImagePullPolicy    corev1.PullPolicy
	ServiceAccountName string
	// Baseline runs as the image's own user, in place of the restricted Pod Security profile.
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
	// StandIns maps "Secret/NAME" or "ConfigMap/NAME" to the name of the object that the pod is to read in its place.
	StandIns map[string]string
	// Anonymous runs the pod under the default service account with no token, whatever the rest says.
	Anonymous bool
}

// Order is what the runner reads. It adds what holds for every server's run: a server has all of a stack's
// inputs and decides who owns it, and a runner's disk does not last.
func (l Launch) Order() run.Order {
	spec := l.Spec
	spec.Isolation.NoHome, spec.Isolation.NoKeptConfig, spec.Isolation.DisposableFolder = true, true, true
	spec.Options.Unattended, spec.Options.TakeOver = true, true
	spec.OrganizationFirst, spec.Report.Secrets = true, true
	return run.Order{Spec: spec, Key: l.Key, Gate: l.Gate, Hidden: slices.Compact(slices.Sorted(slices.Values(l.secrets())))}
}

// secrets leaves out secret config, which the order has already, since an order must fit in a Kubernetes Secret.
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

// variables are those of every container, since a failure quotes the log of an init container too.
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
