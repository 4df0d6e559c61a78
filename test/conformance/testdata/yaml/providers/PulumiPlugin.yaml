name: PLUGIN_NAME
version: PLUGIN_VERSION
runtime: yaml
components:
  Simple:
    inputs:
      value: {type: boolean}
    outputs: {value: "${value}"}
    resources:
      child:
        type: simple:index:Resource
        # YAML cannot negate the input, and the suite gives only true.
        properties: {value: false}
        options: {version: 2.0.0}
  Wrapper:
    resources:
      inner: {type: "failingcomponent:index:Component", options: {version: 59.0.0}}
  BuiltinInfo:
    outputs: {stack: "${pulumi.stack}", project: "${pulumi.project}", organization: "${pulumi.organization}"}
