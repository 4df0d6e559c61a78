---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: programs.pulumi.com
spec:
  group: pulumi.com
  names:
    categories:
    - pulumi
    kind: Program
    listKind: ProgramList
    plural: programs
    singular: program
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.artifact.url
      name: URL
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Program is a Pulumi YAML program. Its name is the name of the
          Pulumi project.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          program:
            description: 'Program holds any fields of a Pulumi.yaml: configuration,
              variables, resources, outputs, packages and more.'
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: ProgramStatus describes the Pulumi.yaml that a Program becomes.
            properties:
              artifact:
                description: Artifact is one revision of a Program.
                properties:
                  digest:
                    type: string
                  lastUpdateTime:
                    format: date-time
                    type: string
                  metadata:
                    additionalProperties:
                      type: string
                    type: object
                  path:
                    type: string
                  revision:
                    description: Revision is the Program's generation.
                    type: string
                  size:
                    format: int64
                    type: integer
                  url:
                    description: URL is the Program's path on the API server. Runs
                      get a snapshot, so nothing else serves it.
                    type: string
                type: object
              observedGeneration:
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
