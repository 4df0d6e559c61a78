// Package v1alpha1 describes the deprecated version of Stack, which the API server still serves.
//
// +groupName=pulumi.com
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

// Stack is the same as in v1. It has the full status, since a write through this version would otherwise erase the run in flight.
//
// +kubebuilder:deprecatedversion:warning="pulumi.com/v1alpha1 is deprecated: write pulumi.com/v1, which has the same fields"
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pulumi
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 42",message="a Stack's name has at most 42 characters"
// +kubebuilder:printcolumn:name="Last Update",type=string,JSONPath=`.status.lastUpdate.state`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.status.lastUpdate.lastResyncTime`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reconciling",type=string,JSONPath=`.status.conditions[?(@.type=="Reconciling")].reason`
// +kubebuilder:printcolumn:name="Stalled",type=string,JSONPath=`.status.conditions[?(@.type=="Stalled")].reason`
// +kubebuilder:printcolumn:name="Drifted",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name="Permalink",type=string,JSONPath=`.status.lastUpdate.permalink`
// +kubebuilder:printcolumn:name="Stack",type=string,priority=1,JSONPath=`.spec.stack`
// +kubebuilder:printcolumn:name="Last Commit",type=string,priority=1,JSONPath=`.status.lastUpdate.lastAttemptedCommit`
type Stack struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   v1.StackSpec   `json:"spec,omitempty"`
	Status v1.StackStatus `json:"status,omitempty"`
}
