# Lets kustomize follow a Stack's references to ConfigMaps and Secrets whose names it changes,
# as configMapGenerator does. List this file under `configurations:`.
nameReference:
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: pulumi.com, kind: Stack, path: spec/configMapSource/name}
      - {group: pulumi.com, kind: Stack, path: spec/envs}
  - kind: Secret
    version: v1
    fieldSpecs:
      - {group: pulumi.com, kind: Stack, path: spec/envSecrets}
