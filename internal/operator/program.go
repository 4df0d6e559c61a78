package operator

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

// manifestOf turns a Program into a Pulumi.yaml. The project takes the Program's name, under which its state is kept.
func manifestOf(program *v1.Program) ([]byte, error) {
	var fields map[string]json.RawMessage
	if program.Program == nil || json.Unmarshal(program.Program.Raw, &fields) != nil || fields == nil {
		// An empty program would delete every resource.
		return nil, errors.New("it has no top-level field program; put its resources and outputs there, not under spec")
	}
	fields["name"], fields["runtime"] = []byte(strconv.Quote(program.Name)), []byte(`"yaml"`)
	return yaml.Marshal(fields)
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// programReconciler maintains a Program's status. Stacks read the Program itself, and do not wait for that status.
type programReconciler struct {
	live           client.Client
	pulumiOperator *pulumiOperatorCheck
}

func (r *programReconciler) register(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("program-controller").For(&v1.Program{}, builder.OnlyMetadata).Complete(r)
}

// Reconcile updates the status for the Program's current generation.
func (r *programReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.pulumiOperator.check(ctx); errors.Is(err, errPulumiOperatorRunning) {
		return reconcile.Result{RequeueAfter: r.pulumiOperator.recheck}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	var program v1.Program
	if err := r.live.Get(ctx, request.NamespacedName, &program); err != nil || program.Status.ObservedGeneration == program.Generation {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	before := program.DeepCopy()
	program.Status = v1.ProgramStatus{ObservedGeneration: program.Generation}
	if manifest, err := manifestOf(&program); err == nil {
		path := fmt.Sprintf("apis/%s/namespaces/%s/programs/%s", v1.GroupVersion, program.Namespace, program.Name)
		program.Status.Artifact = &v1.Artifact{
			Path: path, URL: "https://kubernetes.default.svc/" + path, Revision: strconv.FormatInt(program.Generation, 10),
			Digest: digestOf(manifest), Size: int64(len(manifest)), LastUpdateTime: metav1.Now(),
		}
	}
	return reconcile.Result{}, client.IgnoreNotFound(r.live.Status().Patch(ctx, &program, client.MergeFrom(before)))
}
