// Package v1 holds the Stack and Program resources of pulumi.com/v1.
//
// Durations and templates are plain strings and JSON here, and are read when a Stack is reconciled:
// one value that did not decode would otherwise stop a controller from listing any Stack.
//
// +kubebuilder:object:generate=true
// +groupName=pulumi.com
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is pulumi.com/v1.
var GroupVersion = schema.GroupVersion{Group: "pulumi.com", Version: "v1"}

// Names that users and their tools see.
const (
	// Finalizer holds a deleted Stack until its run has ended and, if asked, its resources are destroyed.
	Finalizer = "finalizer.stack.pulumi.com"
	// ReconcileRequestAnnotation asks for a run whenever its value changes.
	ReconcileRequestAnnotation = "pulumi.com/reconciliation-request"
	// ApprovedPlanAnnotation holds the ID of the plan that may be applied.
	ApprovedPlanAnnotation = "pulumi.com/approved-plan"
	// RepairAnnotation holds a Repair.
	RepairAnnotation = "pulumi.com/repair"
	// StackNameLabel is on everything that is made for a Stack.
	StackNameLabel = "pulumi.com/stack-name"
	// SecretOutputsAnnotation lists, as JSON, the keys of an output Secret that hold secrets.
	SecretOutputsAnnotation = "pulumi.com/secrets"
)

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Stack{}, &StackList{}, &Program{}, &ProgramList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
