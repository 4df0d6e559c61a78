---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: stacks.pulumi.com
spec:
  group: pulumi.com
  names:
    categories:
    - pulumi
    kind: Stack
    listKind: StackList
    plural: stacks
    singular: stack
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lastUpdate.state
      name: Last Update
      type: string
    - jsonPath: .status.lastUpdate.lastResyncTime
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Reconciling")].reason
      name: Reconciling
      type: string
    - jsonPath: .status.conditions[?(@.type=="Stalled")].reason
      name: Stalled
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - jsonPath: .status.lastUpdate.permalink
      name: Permalink
      type: string
    - jsonPath: .spec.stack
      name: Stack
      priority: 1
      type: string
    - jsonPath: .status.lastUpdate.lastAttemptedCommit
      name: Last Commit
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Stack keeps one Pulumi stack deployed from a program.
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
          spec:
            description: |-
              StackSpec says what to deploy, where its state lives and how to run it.
              Every reference names an object in the Stack's own namespace.
            properties:
              accessTokenSecret:
                description: AccessTokenSecret names a Secret whose accessToken becomes
                  PULUMI_ACCESS_TOKEN. Prefer envRefs.
                type: string
              allowEmpty:
                description: AllowEmpty lets a program that declares no resources
                  delete those that it had.
                type: boolean
              allowUnpreviewed:
                description: AllowUnpreviewed lets an update replace and delete in
                  a sub-program that could not be previewed.
                type: boolean
              approval:
                description: 'Approval holds a change until its plan is approved:
                  Never, the default; Destructive, if it replaces or deletes; or Always.'
                enum:
                - Never
                - Destructive
                - Always
                type: string
              backend:
                description: Backend is the URL of the state backend. With only an
                  access token, it is Pulumi Cloud.
                type: string
              branch:
                description: Branch is a branch or a tag to follow, by its short or
                  full name. It excludes commit.
                type: string
              commit:
                description: Commit is the hash to deploy. It excludes branch.
                type: string
              config:
                description: Config overrides the program's stack file. A key with
                  no colon belongs to the project.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              configMapSource:
                description: ConfigMapSource takes the program from a ConfigMap. It
                  excludes every other source.
                properties:
                  archiveKey:
                    description: ArchiveKey names a key that holds the program as
                      a tar.gz or a zip.
                    type: string
                  dir:
                    description: Dir is the project's folder among the files.
                    type: string
                  items:
                    description: Items places keys at paths, as in a volume. Keys
                      that it does not list are left out.
                    items:
                      description: KeyToPath puts a ConfigMap's key at a file path.
                      properties:
                        key:
                          type: string
                        mode:
                          description: Mode holds the file's permission bits, such
                            as 0755.
                          format: int32
                          maximum: 511
                          minimum: 0
                          type: integer
                        path:
                          type: string
                      required:
                      - key
                      - path
                      type: object
                    type: array
                  name:
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              configRef:
                additionalProperties:
                  description: ConfigMapRef selects a config value.
                  properties:
                    json:
                      description: JSON parses the value, so that it can be a list
                        or a map.
                      type: boolean
                    key:
                      type: string
                    name:
                      type: string
                  required:
                  - key
                  - name
                  type: object
                description: ConfigRef is config from ConfigMaps.
                type: object
              continueResyncOnCommitMatch:
                description: ContinueResyncOnCommitMatch runs again at every resync
                  period, though nothing has changed.
                type: boolean
              destroyOnFinalize:
                description: DestroyOnFinalize destroys the stack's resources when
                  the Stack is deleted, if it deployed them and no other Stack has
                  taken over.
                type: boolean
              driftCheck:
                description: DriftCheck, such as "6h", is how often to compare the
                  real resources with what was deployed. A check changes nothing.
                type: string
              envRefs:
                additionalProperties:
                  description: ResourceRef is a value, or where to find one.
                  properties:
                    env:
                      description: Env is refused.
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    filesystem:
                      description: FileSystem is refused.
                      properties:
                        path:
                          type: string
                      required:
                      - path
                      type: object
                    literal:
                      description: LiteralRef is a value given in place.
                      properties:
                        value:
                          type: string
                      required:
                      - value
                      type: object
                    secret:
                      description: SecretSelector selects a key of a Secret.
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Namespace can only be the Stack's own.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    type:
                      description: Type is Secret or Literal, and says which member
                        is set.
                      type: string
                  required:
                  - type
                  type: object
                description: EnvRefs are the runner's environment variables.
                type: object
              envSecrets:
                description: EnvSecrets names Secrets whose keys all become variables.
                  Prefer envRefs.
                items:
                  type: string
                type: array
              environment:
                description: Environment lists ESC environments to import.
                items:
                  type: string
                type: array
              envs:
                description: Envs names ConfigMaps whose keys all become variables.
                  Prefer envRefs.
                items:
                  type: string
                type: array
              expectNoRefreshChanges:
                description: ExpectNoRefreshChanges has no effect.
                type: boolean
              fluxSource:
                description: FluxSource takes the program from a Flux artifact, unless
                  a git field is set.
                properties:
                  dir:
                    description: Dir is the project's folder in the artifact.
                    type: string
                  sourceRef:
                    description: FluxSourceReference names an object that has a status.artifact.
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    type: object
                required:
                - sourceRef
                type: object
              gitAuth:
                description: GitAuth gives credentials for the repository.
                properties:
                  accessToken:
                    description: ResourceRef is a value, or where to find one.
                    properties:
                      env:
                        description: Env is refused.
                        properties:
                          name:
                            type: string
                        required:
                        - name
                        type: object
                      filesystem:
                        description: FileSystem is refused.
                        properties:
                          path:
                            type: string
                        required:
                        - path
                        type: object
                      literal:
                        description: LiteralRef is a value given in place.
                        properties:
                          value:
                            type: string
                        required:
                        - value
                        type: object
                      secret:
                        description: SecretSelector selects a key of a Secret.
                        properties:
                          key:
                            type: string
                          name:
                            type: string
                          namespace:
                            description: Namespace can only be the Stack's own.
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      type:
                        description: Type is Secret or Literal, and says which member
                          is set.
                        type: string
                    required:
                    - type
                    type: object
                  basicAuth:
                    description: BasicAuth is a user name and a password.
                    properties:
                      password:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                      userName:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                    required:
                    - password
                    - userName
                    type: object
                  githubApp:
                    description: GitHubApp holds the credentials of a GitHub App,
                      which are exchanged for an installation token.
                    properties:
                      appID:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                      installationID:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                      privateKey:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                    required:
                    - appID
                    - installationID
                    - privateKey
                    type: object
                  sshAuth:
                    description: SSHAuth is a private key. The key known_hosts of
                      the same Secret lists the hosts to trust.
                    properties:
                      password:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                      sshPrivateKey:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                    required:
                    - sshPrivateKey
                    type: object
                type: object
              gitAuthSecret:
                description: GitAuthSecret names a Secret with sshPrivateKey, accessToken,
                  or username and password. Prefer gitAuth.
                type: string
              maxUpdateFailures:
                description: MaxUpdateFailures is how many retries may fail before
                  the Stack stalls. The default is 3.
                format: int64
                minimum: 1
                type: integer
              pendingCreates:
                description: |-
                  PendingCreates says what happens after an interrupted create. Stop, the default, stalls the Stack until someone
                  repairs it. Retry assumes that nothing was created, and so may make a duplicate.
                enum:
                - Stop
                - Retry
                type: string
              prerequisites:
                description: Prerequisites are Stacks that must succeed before this
                  one runs, and are destroyed after it.
                items:
                  description: Prerequisite names a Stack that must succeed first.
                  properties:
                    name:
                      type: string
                    requirement:
                      description: Requirement asks more of a prerequisite than success.
                      properties:
                        succeededWithinDuration:
                          description: SucceededWithinDuration, such as "10m", reruns
                            a prerequisite whose success is older.
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                type: array
              preview:
                description: Preview previews the program and deploys nothing.
                type: boolean
              programRef:
                description: ProgramRef takes the program from a Program, unless git
                  or Flux is set.
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              projectRepo:
                description: ProjectRepo is the URL of a git repository.
                type: string
              refresh:
                description: Refresh reads the resources' real state as part of each
                  up or preview.
                type: boolean
              repoDir:
                description: RepoDir is the project's folder in the repository.
                type: string
              resyncFrequencySeconds:
                description: ResyncFrequencySeconds is the period of resyncs and of
                  branch polls. Its default and floor are 60.
                format: int64
                type: integer
              retryMaxBackoffDurationSeconds:
                description: RetryMaxBackoffDurationSeconds caps the wait before a
                  retry. The default is 86400.
                format: int64
                type: integer
              retryOnUpdateConflict:
                description: 'RetryOnUpdateConflict has no effect: a locked stack
                  is retried like any failure.'
                type: boolean
              runProgram:
                description: RunProgram runs the program during a destroy.
                type: boolean
              secrets:
                additionalProperties:
                  type: string
                description: Secrets is secret config, written in plain text. Prefer
                  secretsRef.
                type: object
              secretsProvider:
                description: SecretsProvider applies when the stack is created. Later
                  runs take it from the state.
                type: string
              secretsRef:
                additionalProperties:
                  description: ResourceRef is a value, or where to find one.
                  properties:
                    env:
                      description: Env is refused.
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    filesystem:
                      description: FileSystem is refused.
                      properties:
                        path:
                          type: string
                      required:
                      - path
                      type: object
                    literal:
                      description: LiteralRef is a value given in place.
                      properties:
                        value:
                          type: string
                      required:
                      - value
                      type: object
                    secret:
                      description: SecretSelector selects a key of a Secret.
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Namespace can only be the Stack's own.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    type:
                      description: Type is Secret or Literal, and says which member
                        is set.
                      type: string
                  required:
                  - type
                  type: object
                description: SecretsRef is secret config.
                type: object
              serviceAccountName:
                description: ServiceAccountName is the runner's identity, by default
                  "default". It needs no permissions.
                type: string
              shallow:
                description: 'Shallow has no effect: a run always fetches one commit,
                  without history.'
                type: boolean
              skipPreview:
                description: SkipPreview updates without a preview, and so may replace
                  or delete what no preview would have shown.
                type: boolean
              stack:
                description: Stack is "dev", "org/dev" or "org/project/dev".
                type: string
              suspend:
                description: Suspend holds back new runs, including a destroy. A run
                  that has begun goes on.
                type: boolean
              targetDependents:
                description: TargetDependents adds what depends on the targets.
                type: boolean
              targets:
                description: Targets limits an up or a preview to these URNs.
                items:
                  type: string
                type: array
              updateTemplate:
                description: 'UpdateTemplate adjusts each operation: spec.parallel,
                  message, ttlAfterCompleted and more.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              useLocalStackOnly:
                description: UseLocalStackOnly fails rather than create a stack that
                  the backend does not have.
                type: boolean
              workspaceReclaimPolicy:
                description: WorkspaceReclaimPolicy set to Retain keeps the finished
                  pod of a successful run, for its log.
                enum:
                - Retain
                - Delete
                type: string
              workspaceTemplate:
                description: 'WorkspaceTemplate configures the runner''s pod: spec.image,
                  env, resources, podTemplate and more.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - stack
            type: object
          status:
            description: StackStatus is what the operator has seen and done.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentUpdate:
                description: CurrentUpdate is the run in flight.
                properties:
                  abandoned:
                    description: Abandoned says why the run was given up before its
                      runner started.
                    type: string
                  commit:
                    description: Commit is the revision of the source.
                    type: string
                  configDigest:
                    description: ConfigDigest changes with the values of configRef,
                      secretsRef and envs.
                    type: string
                  generation:
                    format: int64
                    type: integer
                  inputVersions:
                    description: InputVersions changes with any Secret or ConfigMap
                      that gave a variable or a config value.
                    type: string
                  inputs:
                    additionalProperties:
                      type: string
                    description: Inputs maps the Secrets and ConfigMaps that the run
                      read to their copies.
                    type: object
                  lock:
                    description: Lock is the name under which the run locks the stack.
                    type: string
                  name:
                    description: Name is the name of the run's Job.
                    type: string
                  programDigest:
                    description: ProgramDigest is the digest of a Program's content.
                      It is needed because a recreated Program reuses its revision
                      numbers.
                    type: string
                  purpose:
                    description: Purpose is plan, repair, drift or outputs. It is
                      empty for the Stack's own operation.
                    type: string
                  reconcileRequest:
                    type: string
                  request:
                    description: Request is the annotation that a repair carries out.
                    type: string
                  snapshot:
                    description: Snapshot names the immutable ConfigMap that holds
                      the run's program.
                    type: string
                  specDigest:
                    description: SpecDigest is the digest of the spec without approval,
                      suspend and driftCheck. Editing only those starts no run.
                    type: string
                  stack:
                    description: Stack is what the spec named when the run began.
                    properties:
                      address:
                        description: Address is a digest of the backend, its volume,
                          the project and the stack, as a runner found them.
                        type: string
                      backend:
                        type: string
                      lineage:
                        description: Lineage is a digest of when the stack was first
                          deployed. It identifies the same resources under another
                          address.
                        type: string
                      stack:
                        type: string
                    type: object
                  type:
                    description: Type is up, preview, refresh or destroy.
                    type: string
                  withdrawn:
                    description: Withdrawn means that the run was abandoned because
                      the cluster or a quota was full. That does not count as a failure.
                    type: boolean
                type: object
              deadLocks:
                description: DeadLocks names the locks of runners that are known to
                  have ended. The next run releases them.
                items:
                  type: string
                type: array
              deployedStack:
                description: DeployedStack is where the last update that could change
                  resources left its state. No other stack is ever destroyed.
                properties:
                  address:
                    description: Address is a digest of the backend, its volume, the
                      project and the stack, as a runner found them.
                    type: string
                  backend:
                    type: string
                  lineage:
                    description: Lineage is a digest of when the stack was first deployed.
                      It identifies the same resources under another address.
                    type: string
                  stack:
                    type: string
                type: object
              footprint:
                description: 'Footprint is None, Possible or Deployed: what runs may
                  have left in the backend.'
                type: string
              knownHosts:
                description: KnownHosts has the key that each SSH host first presented.
                  It is used when no known_hosts is given.
                type: string
              lastDriftCheck:
                description: LastDriftCheck is the run that the condition Drifted
                  reports on.
                properties:
                  error:
                    description: Error gives the cause of a failure.
                    type: string
                  name:
                    type: string
                  request:
                    description: Request is the annotation that a repair carried out.
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - name
                - time
                type: object
              lastOutputsRead:
                description: LastOutputsRead is the last run that read the outputs
                  in order to recreate their Secret.
                properties:
                  error:
                    description: Error gives the cause of a failure.
                    type: string
                  name:
                    type: string
                  request:
                    description: Request is the annotation that a repair carried out.
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - name
                - time
                type: object
              lastRepair:
                description: LastRepair is the last run for the annotation pulumi.com/repair.
                properties:
                  error:
                    description: Error gives the cause of a failure.
                    type: string
                  name:
                    type: string
                  request:
                    description: Request is the annotation that a repair carried out.
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - name
                - time
                type: object
              lastUpdate:
                description: LastUpdate is the most recent run of the Stack's operation
                  that has ended.
                properties:
                  configDigest:
                    description: ConfigDigest changes with the values of configRef,
                      secretsRef and envs.
                    type: string
                  failures:
                    description: Failures counts the retries that have failed since
                      the input last changed.
                    format: int64
                    type: integer
                  generation:
                    format: int64
                    type: integer
                  inputVersions:
                    description: InputVersions changes with any Secret or ConfigMap
                      that gave a variable or a config value.
                    type: string
                  interrupted:
                    description: Interrupted means that a step may have been cut short.
                      One extra attempt follows, to report what was being created.
                    type: boolean
                  lastAttemptedCommit:
                    type: string
                  lastResyncTime:
                    description: LastResyncTime is when the run ended.
                    format: date-time
                    type: string
                  lastSuccessfulCommit:
                    type: string
                  message:
                    description: Message gives the cause of a failure.
                    type: string
                  name:
                    type: string
                  permalink:
                    description: Permalink is the update's page on Pulumi Cloud.
                    type: string
                  programDigest:
                    description: ProgramDigest is the digest of a Program's content.
                      It is needed because a recreated Program reuses its revision
                      numbers.
                    type: string
                  reconcileRequest:
                    type: string
                  refusal:
                    description: Refusal names the safety check that stopped the run,
                      if any. The run is not retried, since it would end the same
                      way.
                    type: string
                  specDigest:
                    description: SpecDigest is the digest of the spec without approval,
                      suspend and driftCheck. Editing only those starts no run.
                    type: string
                  stage:
                    description: 'Stage is how far a failed run got: setup, locking,
                      previewing or running.'
                    type: string
                  state:
                    description: State is succeeded or failed.
                    type: string
                  type:
                    description: Type is up, preview, refresh or destroy.
                    type: string
                type: object
              namedStack:
                description: NamedStack is the stack that the spec pointed to in the
                  last run, whether or not that run deployed.
                properties:
                  address:
                    description: Address is a digest of the backend, its volume, the
                      project and the stack, as a runner found them.
                    type: string
                  backend:
                    type: string
                  lineage:
                    description: Lineage is a digest of when the stack was first deployed.
                      It identifies the same resources under another address.
                    type: string
                  stack:
                    type: string
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation last seen, which
                  need not have been applied.
                format: int64
                type: integer
              observedReconcileRequest:
                description: ObservedReconcileRequest is the reconciliation request
                  last seen.
                type: string
              outputs:
                description: Outputs are those of the last successful update. An output
                  with a secret anywhere in it reads "[secret]".
                type: object
                x-kubernetes-preserve-unknown-fields: true
              outputsPublished:
                description: OutputsPublished means that the outputs' Secret has been
                  written, and is recreated if it is deleted.
                type: boolean
              plan:
                description: Plan is the plan that awaits approval or is being applied.
                  With spec.preview, it shows the pending changes.
                properties:
                  commit:
                    description: Commit is the revision of the source.
                    type: string
                  configDigest:
                    description: ConfigDigest changes with the values of configRef,
                      secretsRef and envs.
                    type: string
                  counts:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: Counts has the number of resources for each action,
                      and of changed outputs as "output".
                    type: object
                  generation:
                    format: int64
                    type: integer
                  id:
                    description: ID is the value that the annotation pulumi.com/approved-plan
                      must hold for the plan to be applied.
                    type: string
                  inputVersions:
                    description: InputVersions changes with any Secret or ConfigMap
                      that gave a variable or a config value.
                    type: string
                  name:
                    description: Name is the name of the ConfigMap and the Secret
                      that hold the whole plan.
                    type: string
                  omittedSteps:
                    description: OmittedSteps counts the steps that are not listed.
                    format: int32
                    type: integer
                  programDigest:
                    description: ProgramDigest is the digest of a Program's content.
                      It is needed because a recreated Program reuses its revision
                      numbers.
                    type: string
                  reconcileRequest:
                    type: string
                  specDigest:
                    description: SpecDigest is the digest of the spec without approval,
                      suspend and driftCheck. Editing only those starts no run.
                    type: string
                  steps:
                    description: Steps lists at most 50 steps, removals first. `stackyard
                      stack plan` prints them all, with their properties.
                    items:
                      description: PlanStep is what would happen to one resource.
                      properties:
                        action:
                          description: |-
                            Action is create, update, import, replace, delete or risk. Risk means that the resource's sub-program could not
                            be previewed.
                          type: string
                        name:
                          type: string
                        type:
                          type: string
                        urn:
                          type: string
                      required:
                      - action
                      - name
                      - type
                      - urn
                      type: object
                    type: array
                  time:
                    description: Time is when the preview ended.
                    format: date-time
                    type: string
                  type:
                    description: Type is up, destroy or, for a Stack that only previews,
                      preview.
                    type: string
                required:
                - id
                - name
                - time
                - type
                type: object
              projectInfo:
                description: ProjectInfo lets a destroy find the stack without its
                  source.
                properties:
                  name:
                    type: string
                  runtime:
                    type: string
                type: object
              retainedInputs:
                additionalProperties:
                  type: string
                description: |-
                  RetainedInputs maps each Secret and ConfigMap that the last update read to a copy, so that a destroy works after
                  they are deleted.
                type: object
              retainedSource:
                description: RetainedSource is the program that was deployed, kept
                  for a destroy that needs its files.
                properties:
                  revision:
                    type: string
                  snapshot:
                    description: Snapshot names an immutable copy of the ConfigMap
                      or the Program.
                    type: string
                type: object
              undecided:
                description: Undecided lists what an interrupted run left for a person
                  to decide. It stalls the Stack until a repair.
                properties:
                  creates:
                    description: Creates are the resources that may exist outside
                      the state. At most 50 are listed at a time.
                    items:
                      description: Resource names a resource of a Pulumi stack.
                      properties:
                        name:
                          type: string
                        type:
                          type: string
                        urn:
                          type: string
                      required:
                      - name
                      - type
                      - urn
                      type: object
                    type: array
                  id:
                    description: |-
                      ID identifies this interruption. The annotation pulumi.com/repair must name it, so that an old decision cannot
                      apply to a later one.
                    type: string
                  journals:
                    description: Journals are the IDs of the journals that could not
                      be replayed.
                    items:
                      type: string
                    type: array
                required:
                - id
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: a Stack's name has at most 42 characters
          rule: size(self.metadata.name) <= 42
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.lastUpdate.state
      name: Last Update
      type: string
    - jsonPath: .status.lastUpdate.lastResyncTime
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Reconciling")].reason
      name: Reconciling
      type: string
    - jsonPath: .status.conditions[?(@.type=="Stalled")].reason
      name: Stalled
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - jsonPath: .status.lastUpdate.permalink
      name: Permalink
      type: string
    - jsonPath: .spec.stack
      name: Stack
      priority: 1
      type: string
    - jsonPath: .status.lastUpdate.lastAttemptedCommit
      name: Last Commit
      priority: 1
      type: string
    deprecated: true
    deprecationWarning: 'pulumi.com/v1alpha1 is deprecated: write pulumi.com/v1, which
      has the same fields'
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Stack is the same as in v1. It has the full status, since a write
          through this version would otherwise erase the run in flight.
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
          spec:
            description: |-
              StackSpec says what to deploy, where its state lives and how to run it.
              Every reference names an object in the Stack's own namespace.
            properties:
              accessTokenSecret:
                description: AccessTokenSecret names a Secret whose accessToken becomes
                  PULUMI_ACCESS_TOKEN. Prefer envRefs.
                type: string
              allowEmpty:
                description: AllowEmpty lets a program that declares no resources
                  delete those that it had.
                type: boolean
              allowUnpreviewed:
                description: AllowUnpreviewed lets an update replace and delete in
                  a sub-program that could not be previewed.
                type: boolean
              approval:
                description: 'Approval holds a change until its plan is approved:
                  Never, the default; Destructive, if it replaces or deletes; or Always.'
                enum:
                - Never
                - Destructive
                - Always
                type: string
              backend:
                description: Backend is the URL of the state backend. With only an
                  access token, it is Pulumi Cloud.
                type: string
              branch:
                description: Branch is a branch or a tag to follow, by its short or
                  full name. It excludes commit.
                type: string
              commit:
                description: Commit is the hash to deploy. It excludes branch.
                type: string
              config:
                description: Config overrides the program's stack file. A key with
                  no colon belongs to the project.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              configMapSource:
                description: ConfigMapSource takes the program from a ConfigMap. It
                  excludes every other source.
                properties:
                  archiveKey:
                    description: ArchiveKey names a key that holds the program as
                      a tar.gz or a zip.
                    type: string
                  dir:
                    description: Dir is the project's folder among the files.
                    type: string
                  items:
                    description: Items places keys at paths, as in a volume. Keys
                      that it does not list are left out.
                    items:
                      description: KeyToPath puts a ConfigMap's key at a file path.
                      properties:
                        key:
                          type: string
                        mode:
                          description: Mode holds the file's permission bits, such
                            as 0755.
                          format: int32
                          maximum: 511
                          minimum: 0
                          type: integer
                        path:
                          type: string
                      required:
                      - key
                      - path
                      type: object
                    type: array
                  name:
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              configRef:
                additionalProperties:
                  description: ConfigMapRef selects a config value.
                  properties:
                    json:
                      description: JSON parses the value, so that it can be a list
                        or a map.
                      type: boolean
                    key:
                      type: string
                    name:
                      type: string
                  required:
                  - key
                  - name
                  type: object
                description: ConfigRef is config from ConfigMaps.
                type: object
              continueResyncOnCommitMatch:
                description: ContinueResyncOnCommitMatch runs again at every resync
                  period, though nothing has changed.
                type: boolean
              destroyOnFinalize:
                description: DestroyOnFinalize destroys the stack's resources when
                  the Stack is deleted, if it deployed them and no other Stack has
                  taken over.
                type: boolean
              driftCheck:
                description: DriftCheck, such as "6h", is how often to compare the
                  real resources with what was deployed. A check changes nothing.
                type: string
              envRefs:
                additionalProperties:
                  description: ResourceRef is a value, or where to find one.
                  properties:
                    env:
                      description: Env is refused.
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    filesystem:
                      description: FileSystem is refused.
                      properties:
                        path:
                          type: string
                      required:
                      - path
                      type: object
                    literal:
                      description: LiteralRef is a value given in place.
                      properties:
                        value:
                          type: string
                      required:
                      - value
                      type: object
                    secret:
                      description: SecretSelector selects a key of a Secret.
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Namespace can only be the Stack's own.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    type:
                      description: Type is Secret or Literal, and says which member
                        is set.
                      type: string
                  required:
                  - type
                  type: object
                description: EnvRefs are the runner's environment variables.
                type: object
              envSecrets:
                description: EnvSecrets names Secrets whose keys all become variables.
                  Prefer envRefs.
                items:
                  type: string
                type: array
              environment:
                description: Environment lists ESC environments to import.
                items:
                  type: string
                type: array
              envs:
                description: Envs names ConfigMaps whose keys all become variables.
                  Prefer envRefs.
                items:
                  type: string
                type: array
              expectNoRefreshChanges:
                description: ExpectNoRefreshChanges has no effect.
                type: boolean
              fluxSource:
                description: FluxSource takes the program from a Flux artifact, unless
                  a git field is set.
                properties:
                  dir:
                    description: Dir is the project's folder in the artifact.
                    type: string
                  sourceRef:
                    description: FluxSourceReference names an object that has a status.artifact.
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    type: object
                required:
                - sourceRef
                type: object
              gitAuth:
                description: GitAuth gives credentials for the repository.
                properties:
                  accessToken:
                    description: ResourceRef is a value, or where to find one.
                    properties:
                      env:
                        description: Env is refused.
                        properties:
                          name:
                            type: string
                        required:
                        - name
                        type: object
                      filesystem:
                        description: FileSystem is refused.
                        properties:
                          path:
                            type: string
                        required:
                        - path
                        type: object
                      literal:
                        description: LiteralRef is a value given in place.
                        properties:
                          value:
                            type: string
                        required:
                        - value
                        type: object
                      secret:
                        description: SecretSelector selects a key of a Secret.
                        properties:
                          key:
                            type: string
                          name:
                            type: string
                          namespace:
                            description: Namespace can only be the Stack's own.
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      type:
                        description: Type is Secret or Literal, and says which member
                          is set.
                        type: string
                    required:
                    - type
                    type: object
                  basicAuth:
                    description: BasicAuth is a user name and a password.
                    properties:
                      password:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                      userName:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                    required:
                    - password
                    - userName
                    type: object
                  githubApp:
                    description: GitHubApp holds the credentials of a GitHub App,
                      which are exchanged for an installation token.
                    properties:
                      appID:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                      installationID:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                      privateKey:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                    required:
                    - appID
                    - installationID
                    - privateKey
                    type: object
                  sshAuth:
                    description: SSHAuth is a private key. The key known_hosts of
                      the same Secret lists the hosts to trust.
                    properties:
                      password:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                      sshPrivateKey:
                        description: ResourceRef is a value, or where to find one.
                        properties:
                          env:
                            description: Env is refused.
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          filesystem:
                            description: FileSystem is refused.
                            properties:
                              path:
                                type: string
                            required:
                            - path
                            type: object
                          literal:
                            description: LiteralRef is a value given in place.
                            properties:
                              value:
                                type: string
                            required:
                            - value
                            type: object
                          secret:
                            description: SecretSelector selects a key of a Secret.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                              namespace:
                                description: Namespace can only be the Stack's own.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          type:
                            description: Type is Secret or Literal, and says which
                              member is set.
                            type: string
                        required:
                        - type
                        type: object
                    required:
                    - sshPrivateKey
                    type: object
                type: object
              gitAuthSecret:
                description: GitAuthSecret names a Secret with sshPrivateKey, accessToken,
                  or username and password. Prefer gitAuth.
                type: string
              maxUpdateFailures:
                description: MaxUpdateFailures is how many retries may fail before
                  the Stack stalls. The default is 3.
                format: int64
                minimum: 1
                type: integer
              pendingCreates:
                description: |-
                  PendingCreates says what happens after an interrupted create. Stop, the default, stalls the Stack until someone
                  repairs it. Retry assumes that nothing was created, and so may make a duplicate.
                enum:
                - Stop
                - Retry
                type: string
              prerequisites:
                description: Prerequisites are Stacks that must succeed before this
                  one runs, and are destroyed after it.
                items:
                  description: Prerequisite names a Stack that must succeed first.
                  properties:
                    name:
                      type: string
                    requirement:
                      description: Requirement asks more of a prerequisite than success.
                      properties:
                        succeededWithinDuration:
                          description: SucceededWithinDuration, such as "10m", reruns
                            a prerequisite whose success is older.
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                type: array
              preview:
                description: Preview previews the program and deploys nothing.
                type: boolean
              programRef:
                description: ProgramRef takes the program from a Program, unless git
                  or Flux is set.
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              projectRepo:
                description: ProjectRepo is the URL of a git repository.
                type: string
              refresh:
                description: Refresh reads the resources' real state as part of each
                  up or preview.
                type: boolean
              repoDir:
                description: RepoDir is the project's folder in the repository.
                type: string
              resyncFrequencySeconds:
                description: ResyncFrequencySeconds is the period of resyncs and of
                  branch polls. Its default and floor are 60.
                format: int64
                type: integer
              retryMaxBackoffDurationSeconds:
                description: RetryMaxBackoffDurationSeconds caps the wait before a
                  retry. The default is 86400.
                format: int64
                type: integer
              retryOnUpdateConflict:
                description: 'RetryOnUpdateConflict has no effect: a locked stack
                  is retried like any failure.'
                type: boolean
              runProgram:
                description: RunProgram runs the program during a destroy.
                type: boolean
              secrets:
                additionalProperties:
                  type: string
                description: Secrets is secret config, written in plain text. Prefer
                  secretsRef.
                type: object
              secretsProvider:
                description: SecretsProvider applies when the stack is created. Later
                  runs take it from the state.
                type: string
              secretsRef:
                additionalProperties:
                  description: ResourceRef is a value, or where to find one.
                  properties:
                    env:
                      description: Env is refused.
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    filesystem:
                      description: FileSystem is refused.
                      properties:
                        path:
                          type: string
                      required:
                      - path
                      type: object
                    literal:
                      description: LiteralRef is a value given in place.
                      properties:
                        value:
                          type: string
                      required:
                      - value
                      type: object
                    secret:
                      description: SecretSelector selects a key of a Secret.
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Namespace can only be the Stack's own.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    type:
                      description: Type is Secret or Literal, and says which member
                        is set.
                      type: string
                  required:
                  - type
                  type: object
                description: SecretsRef is secret config.
                type: object
              serviceAccountName:
                description: ServiceAccountName is the runner's identity, by default
                  "default". It needs no permissions.
                type: string
              shallow:
                description: 'Shallow has no effect: a run always fetches one commit,
                  without history.'
                type: boolean
              skipPreview:
                description: SkipPreview updates without a preview, and so may replace
                  or delete what no preview would have shown.
                type: boolean
              stack:
                description: Stack is "dev", "org/dev" or "org/project/dev".
                type: string
              suspend:
                description: Suspend holds back new runs, including a destroy. A run
                  that has begun goes on.
                type: boolean
              targetDependents:
                description: TargetDependents adds what depends on the targets.
                type: boolean
              targets:
                description: Targets limits an up or a preview to these URNs.
                items:
                  type: string
                type: array
              updateTemplate:
                description: 'UpdateTemplate adjusts each operation: spec.parallel,
                  message, ttlAfterCompleted and more.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              useLocalStackOnly:
                description: UseLocalStackOnly fails rather than create a stack that
                  the backend does not have.
                type: boolean
              workspaceReclaimPolicy:
                description: WorkspaceReclaimPolicy set to Retain keeps the finished
                  pod of a successful run, for its log.
                enum:
                - Retain
                - Delete
                type: string
              workspaceTemplate:
                description: 'WorkspaceTemplate configures the runner''s pod: spec.image,
                  env, resources, podTemplate and more.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - stack
            type: object
          status:
            description: StackStatus is what the operator has seen and done.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentUpdate:
                description: CurrentUpdate is the run in flight.
                properties:
                  abandoned:
                    description: Abandoned says why the run was given up before its
                      runner started.
                    type: string
                  commit:
                    description: Commit is the revision of the source.
                    type: string
                  configDigest:
                    description: ConfigDigest changes with the values of configRef,
                      secretsRef and envs.
                    type: string
                  generation:
                    format: int64
                    type: integer
                  inputVersions:
                    description: InputVersions changes with any Secret or ConfigMap
                      that gave a variable or a config value.
                    type: string
                  inputs:
                    additionalProperties:
                      type: string
                    description: Inputs maps the Secrets and ConfigMaps that the run
                      read to their copies.
                    type: object
                  lock:
                    description: Lock is the name under which the run locks the stack.
                    type: string
                  name:
                    description: Name is the name of the run's Job.
                    type: string
                  programDigest:
                    description: ProgramDigest is the digest of a Program's content.
                      It is needed because a recreated Program reuses its revision
                      numbers.
                    type: string
                  purpose:
                    description: Purpose is plan, repair, drift or outputs. It is
                      empty for the Stack's own operation.
                    type: string
                  reconcileRequest:
                    type: string
                  request:
                    description: Request is the annotation that a repair carries out.
                    type: string
                  snapshot:
                    description: Snapshot names the immutable ConfigMap that holds
                      the run's program.
                    type: string
                  specDigest:
                    description: SpecDigest is the digest of the spec without approval,
                      suspend and driftCheck. Editing only those starts no run.
                    type: string
                  stack:
                    description: Stack is what the spec named when the run began.
                    properties:
                      address:
                        description: Address is a digest of the backend, its volume,
                          the project and the stack, as a runner found them.
                        type: string
                      backend:
                        type: string
                      lineage:
                        description: Lineage is a digest of when the stack was first
                          deployed. It identifies the same resources under another
                          address.
                        type: string
                      stack:
                        type: string
                    type: object
                  type:
                    description: Type is up, preview, refresh or destroy.
                    type: string
                  withdrawn:
                    description: Withdrawn means that the run was abandoned because
                      the cluster or a quota was full. That does not count as a failure.
                    type: boolean
                type: object
              deadLocks:
                description: DeadLocks names the locks of runners that are known to
                  have ended. The next run releases them.
                items:
                  type: string
                type: array
              deployedStack:
                description: DeployedStack is where the last update that could change
                  resources left its state. No other stack is ever destroyed.
                properties:
                  address:
                    description: Address is a digest of the backend, its volume, the
                      project and the stack, as a runner found them.
                    type: string
                  backend:
                    type: string
                  lineage:
                    description: Lineage is a digest of when the stack was first deployed.
                      It identifies the same resources under another address.
                    type: string
                  stack:
                    type: string
                type: object
              footprint:
                description: 'Footprint is None, Possible or Deployed: what runs may
                  have left in the backend.'
                type: string
              knownHosts:
                description: KnownHosts has the key that each SSH host first presented.
                  It is used when no known_hosts is given.
                type: string
              lastDriftCheck:
                description: LastDriftCheck is the run that the condition Drifted
                  reports on.
                properties:
                  error:
                    description: Error gives the cause of a failure.
                    type: string
                  name:
                    type: string
                  request:
                    description: Request is the annotation that a repair carried out.
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - name
                - time
                type: object
              lastOutputsRead:
                description: LastOutputsRead is the last run that read the outputs
                  in order to recreate their Secret.
                properties:
                  error:
                    description: Error gives the cause of a failure.
                    type: string
                  name:
                    type: string
                  request:
                    description: Request is the annotation that a repair carried out.
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - name
                - time
                type: object
              lastRepair:
                description: LastRepair is the last run for the annotation pulumi.com/repair.
                properties:
                  error:
                    description: Error gives the cause of a failure.
                    type: string
                  name:
                    type: string
                  request:
                    description: Request is the annotation that a repair carried out.
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - name
                - time
                type: object
              lastUpdate:
                description: LastUpdate is the most recent run of the Stack's operation
                  that has ended.
                properties:
                  configDigest:
                    description: ConfigDigest changes with the values of configRef,
                      secretsRef and envs.
                    type: string
                  failures:
                    description: Failures counts the retries that have failed since
                      the input last changed.
                    format: int64
                    type: integer
                  generation:
                    format: int64
                    type: integer
                  inputVersions:
                    description: InputVersions changes with any Secret or ConfigMap
                      that gave a variable or a config value.
                    type: string
                  interrupted:
                    description: Interrupted means that a step may have been cut short.
                      One extra attempt follows, to report what was being created.
                    type: boolean
                  lastAttemptedCommit:
                    type: string
                  lastResyncTime:
                    description: LastResyncTime is when the run ended.
                    format: date-time
                    type: string
                  lastSuccessfulCommit:
                    type: string
                  message:
                    description: Message gives the cause of a failure.
                    type: string
                  name:
                    type: string
                  permalink:
                    description: Permalink is the update's page on Pulumi Cloud.
                    type: string
                  programDigest:
                    description: ProgramDigest is the digest of a Program's content.
                      It is needed because a recreated Program reuses its revision
                      numbers.
                    type: string
                  reconcileRequest:
                    type: string
                  refusal:
                    description: Refusal names the safety check that stopped the run,
                      if any. The run is not retried, since it would end the same
                      way.
                    type: string
                  specDigest:
                    description: SpecDigest is the digest of the spec without approval,
                      suspend and driftCheck. Editing only those starts no run.
                    type: string
                  stage:
                    description: 'Stage is how far a failed run got: setup, locking,
                      previewing or running.'
                    type: string
                  state:
                    description: State is succeeded or failed.
                    type: string
                  type:
                    description: Type is up, preview, refresh or destroy.
                    type: string
                type: object
              namedStack:
                description: NamedStack is the stack that the spec pointed to in the
                  last run, whether or not that run deployed.
                properties:
                  address:
                    description: Address is a digest of the backend, its volume, the
                      project and the stack, as a runner found them.
                    type: string
                  backend:
                    type: string
                  lineage:
                    description: Lineage is a digest of when the stack was first deployed.
                      It identifies the same resources under another address.
                    type: string
                  stack:
                    type: string
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation last seen, which
                  need not have been applied.
                format: int64
                type: integer
              observedReconcileRequest:
                description: ObservedReconcileRequest is the reconciliation request
                  last seen.
                type: string
              outputs:
                description: Outputs are those of the last successful update. An output
                  with a secret anywhere in it reads "[secret]".
                type: object
                x-kubernetes-preserve-unknown-fields: true
              outputsPublished:
                description: OutputsPublished means that the outputs' Secret has been
                  written, and is recreated if it is deleted.
                type: boolean
              plan:
                description: Plan is the plan that awaits approval or is being applied.
                  With spec.preview, it shows the pending changes.
                properties:
                  commit:
                    description: Commit is the revision of the source.
                    type: string
                  configDigest:
                    description: ConfigDigest changes with the values of configRef,
                      secretsRef and envs.
                    type: string
                  counts:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: Counts has the number of resources for each action,
                      and of changed outputs as "output".
                    type: object
                  generation:
                    format: int64
                    type: integer
                  id:
                    description: ID is the value that the annotation pulumi.com/approved-plan
                      must hold for the plan to be applied.
                    type: string
                  inputVersions:
                    description: InputVersions changes with any Secret or ConfigMap
                      that gave a variable or a config value.
                    type: string
                  name:
                    description: Name is the name of the ConfigMap and the Secret
                      that hold the whole plan.
                    type: string
                  omittedSteps:
                    description: OmittedSteps counts the steps that are not listed.
                    format: int32
                    type: integer
                  programDigest:
                    description: ProgramDigest is the digest of a Program's content.
                      It is needed because a recreated Program reuses its revision
                      numbers.
                    type: string
                  reconcileRequest:
                    type: string
                  specDigest:
                    description: SpecDigest is the digest of the spec without approval,
                      suspend and driftCheck. Editing only those starts no run.
                    type: string
                  steps:
                    description: Steps lists at most 50 steps, removals first. `stackyard
                      stack plan` prints them all, with their properties.
                    items:
                      description: PlanStep is what would happen to one resource.
                      properties:
                        action:
                          description: |-
                            Action is create, update, import, replace, delete or risk. Risk means that the resource's sub-program could not
                            be previewed.
                          type: string
                        name:
                          type: string
                        type:
                          type: string
                        urn:
                          type: string
                      required:
                      - action
                      - name
                      - type
                      - urn
                      type: object
                    type: array
                  time:
                    description: Time is when the preview ended.
                    format: date-time
                    type: string
                  type:
                    description: Type is up, destroy or, for a Stack that only previews,
                      preview.
                    type: string
                required:
                - id
                - name
                - time
                - type
                type: object
              projectInfo:
                description: ProjectInfo lets a destroy find the stack without its
                  source.
                properties:
                  name:
                    type: string
                  runtime:
                    type: string
                type: object
              retainedInputs:
                additionalProperties:
                  type: string
                description: |-
                  RetainedInputs maps each Secret and ConfigMap that the last update read to a copy, so that a destroy works after
                  they are deleted.
                type: object
              retainedSource:
                description: RetainedSource is the program that was deployed, kept
                  for a destroy that needs its files.
                properties:
                  revision:
                    type: string
                  snapshot:
                    description: Snapshot names an immutable copy of the ConfigMap
                      or the Program.
                    type: string
                type: object
              undecided:
                description: Undecided lists what an interrupted run left for a person
                  to decide. It stalls the Stack until a repair.
                properties:
                  creates:
                    description: Creates are the resources that may exist outside
                      the state. At most 50 are listed at a time.
                    items:
                      description: Resource names a resource of a Pulumi stack.
                      properties:
                        name:
                          type: string
                        type:
                          type: string
                        urn:
                          type: string
                      required:
                      - name
                      - type
                      - urn
                      type: object
                    type: array
                  id:
                    description: |-
                      ID identifies this interruption. The annotation pulumi.com/repair must name it, so that an old decision cannot
                      apply to a later one.
                    type: string
                  journals:
                    description: Journals are the IDs of the journals that could not
                      be replayed.
                    items:
                      type: string
                    type: array
                required:
                - id
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: a Stack's name has at most 42 characters
          rule: size(self.metadata.name) <= 42
    served: true
    storage: false
    subresources:
      status: {}
