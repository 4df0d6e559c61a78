name: kubernetes-namespace
runtime: yaml
description: A Kubernetes namespace for a team, with a quota on its CPU, memory and pods.

template:
  displayName: Kubernetes team namespace

config:
  team:
    type: string
    description: The namespace is named team- and then this. Changing it replaces the namespace, and deletes all that is in it.
  cpus:
    type: integer
    default: 4
    description: The most that the team's pods may request together.
  memory:
    type: string
    default: 8Gi
    description: The most that the team's pods may use together.
  pods:
    type: integer
    default: 20
    description: The most that may exist at once.
  # Server-side apply would take over a namespace that exists, and a destroy would then delete it.
  kubernetes:enableServerSideApply:
    value: false

resources:
  namespace:
    type: kubernetes:core/v1:Namespace
    properties:
      metadata:
        name: team-${team}
        labels:
          team: ${team}
          pod-security.kubernetes.io/enforce: baseline
  quota:
    type: kubernetes:core/v1:ResourceQuota
    properties:
      metadata:
        name: team
        namespace: ${namespace.metadata.name}
      spec:
        hard:
          requests.cpu: ${cpus}000m
          limits.memory: ${memory}
          pods: {fn::toJSON: "${pods}"}
  # Under a quota, a pod that does not say what it needs would be refused.
  defaults:
    type: kubernetes:core/v1:LimitRange
    properties:
      metadata:
        name: defaults
        namespace: ${namespace.metadata.name}
      spec:
        limits:
          - type: Container
            defaultRequest: {cpu: 100m, memory: 128Mi}
            default: {memory: 256Mi}

outputs:
  namespace: ${namespace.metadata.name}
