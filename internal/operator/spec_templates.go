package operator

import (
	"cmp"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const ttlDefault = 24 * time.Hour

// templates holds spec.workspaceTemplate and spec.updateTemplate, decoded. Pulumi's operator makes a Workspace and an
// Update from them. Here they configure the Job and the run.
type templates struct {
	workspace template[workspaceSpec]
	update    template[updateSpec]
	// pod is workspace.Spec.PodTemplate, decoded.
	pod corev1.PodTemplateSpec
	// driftPeriod is spec.driftCheck, decoded.
	driftPeriod time.Duration
	// ignored holds the path of each field that has no effect.
	ignored []string
}

type template[Spec any] struct {
	Metadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec Spec `json:"spec"`
}

type workspaceSpec struct {
	Image              string                      `json:"image"`
	ImagePullPolicy    corev1.PullPolicy           `json:"imagePullPolicy"`
	ServiceAccountName string                      `json:"serviceAccountName"`
	SecurityProfile    string                      `json:"securityProfile"`
	Resources          corev1.ResourceRequirements `json:"resources"`
	Env                []corev1.EnvVar             `json:"env"`
	EnvFrom            []corev1.EnvFromSource      `json:"envFrom"`
	PodTemplate        json.RawMessage             `json:"podTemplate"`
	SkipInstall        bool                        `json:"skipInstall"`
	Local              struct {
		Dir string `json:"dir"`
	} `json:"local"`
}

type updateSpec struct {
	Type              run.Operation    `json:"type"`
	TTLAfterCompleted *metav1.Duration `json:"ttlAfterCompleted"`
	IdleTimeout       metav1.Duration  `json:"idleTimeout"`
	Parallel          int32            `json:"parallel"`
	Message           string           `json:"message"`
	ExpectNoChanges   bool             `json:"expectNoChanges"`
	Replace           []string         `json:"replace"`
	Target            []string         `json:"target"`
	TargetDependents  *bool            `json:"targetDependents"`
	Refresh           *bool            `json:"refresh"`
	ContinueOnError   bool             `json:"continueOnError"`
	RunProgram        *bool            `json:"runProgram"`
	Remove            bool             `json:"remove"`
	PreviewOnly       bool             `json:"previewOnly"`
}

func readTemplates(spec v1.StackSpec) (templates, error) {
	var t templates
	if err := t.decode("workspaceTemplate", spec.WorkspaceTemplate, &t.workspace); err != nil {
		return t, err
	}
	if err := t.decode("workspaceTemplate.spec.podTemplate", &runtime.RawExtension{Raw: t.workspace.Spec.PodTemplate}, &t.pod); err != nil {
		return t, err
	}
	if err := t.decode("updateTemplate", spec.UpdateTemplate, &t.update); err != nil {
		return t, err
	}
	if profile := t.workspace.Spec.SecurityProfile; !slices.Contains([]string{"", "restricted", "baseline"}, profile) {
		return t, invalidf("workspaceTemplate.spec.securityProfile is %q: write restricted or baseline", profile)
	}
	if kind := t.update.Spec.Type; !slices.Contains([]run.Operation{"", run.Up, run.Preview, run.Refresh, run.Destroy}, kind) {
		return t, invalidf("updateTemplate.spec.type is %q: write up, preview, refresh or destroy", kind)
	}
	if dir := t.workspace.Spec.Local.Dir; dir != "" && !path.IsAbs(dir) {
		return t, invalidf("workspaceTemplate.spec.local.dir is %q: give the project's absolute path in the image", dir)
	}
	var err error
	t.driftPeriod, err = driftPeriod(spec, t.operation(spec))
	return t, err
}

func (t *templates) decode(field string, raw *runtime.RawExtension, into any) error {
	if raw == nil || len(raw.Raw) == 0 {
		return nil
	}
	unknown, err := strictjson.UnmarshalStrict(raw.Raw, into, strictjson.DisallowUnknownFields)
	if err != nil {
		return invalidf("%s cannot be read: %v", field, err)
	}
	for _, problem := range unknown {
		// A name with a dollar sign is a directive of a strategic merge.
		if located, ok := errors.AsType[strictjson.FieldError](problem); ok && !strings.Contains(located.FieldPath(), "$") {
			t.ignored = append(t.ignored, field+"."+located.FieldPath())
		}
	}
	return nil
}

// operation returns the Stack's own operation: the one that it runs until it is deleted.
func (t templates) operation(spec v1.StackSpec) run.Operation {
	if spec.Preview {
		return run.Preview
	}
	return cmp.Or(t.update.Spec.Type, run.Up)
}

func (t templates) ttl() time.Duration {
	if ttl := t.update.Spec.TTLAfterCompleted; ttl != nil {
		return ttl.Duration
	}
	return ttlDefault
}

func (t templates) destroyRunsProgram(spec v1.StackSpec) bool {
	return *cmp.Or(t.update.Spec.RunProgram, &spec.RunProgram)
}

// warnOfIgnoredFields warns of spec fields that have no effect, and of a backend that will not last. It is called once
// for each generation.
func (r *reconciliation) warnOfIgnoredFields() {
	ignored := slices.Clone(r.templates.ignored)
	if r.stack.Spec.ExpectNoRefreshChanges {
		ignored = append(ignored, "expectNoRefreshChanges")
	}
	if r.stack.Spec.RetryOnUpdateConflict {
		ignored = append(ignored, "retryOnUpdateConflict")
	}
	if len(ignored) > 0 {
		r.warnf(eventFieldIgnored, "These fields have no effect, and can be removed: %s", strings.Join(ignored, ", "))
	}
	r.warnOfEphemeralState(r.stack.Spec.Backend)
}

// warnOfEphemeralState warns if the state would be lost with the runner's pod. It does not quote the backend, which may
// come from a Secret.
func (r *reconciliation) warnOfEphemeralState(backend string) {
	if job.LosesState(backend, r.templates.pod.Spec) {
		r.warnf(eventStateNotKept, "The file:// backend is on the runner's own disk, which ends with each run: "+
			"mount a persistent volume there with workspaceTemplate.spec.podTemplate, or use another backend")
	}
}
