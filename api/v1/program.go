package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Program is a Pulumi YAML program. Its name is the name of the Pulumi project.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pulumi
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.artifact.url`
type Program struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Program holds any fields of a Pulumi.yaml: configuration, variables, resources, outputs, packages and more.
	// +kubebuilder:pruning:PreserveUnknownFields
	Program *runtime.RawExtension `json:"program,omitempty"`
	Status  ProgramStatus         `json:"status,omitempty"`
}

// ProgramList is a list of Programs.
//
// +kubebuilder:object:root=true
type ProgramList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Program `json:"items"`
}

// ProgramStatus describes the Pulumi.yaml that a Program becomes.
type ProgramStatus struct {
	ObservedGeneration int64     `json:"observedGeneration,omitempty"`
	Artifact           *Artifact `json:"artifact,omitempty"`
}

// Artifact is one revision of a Program.
type Artifact struct {
	Path string `json:"path,omitempty"`
	// URL is the Program's path on the API server. Runs get a snapshot, so nothing else serves it.
	URL string `json:"url,omitempty"`
	// Revision is the Program's generation.
	Revision       string            `json:"revision,omitempty"`
	Digest         string            `json:"digest,omitempty"`
	Size           int64             `json:"size,omitempty"`
	LastUpdateTime metav1.Time       `json:"lastUpdateTime,omitempty"`
	Metadata       map[string]string `json:"metadata,omitempty"`
}
