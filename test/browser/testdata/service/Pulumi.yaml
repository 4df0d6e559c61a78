name: service
runtime: yaml
description: A service for the tests.
config:
  greeting: {type: string, default: hello}
  file: {type: string, default: greeting.txt}
  size: {type: string, default: small}
  replicas: {type: integer, default: 2}
  public: {type: boolean, default: true}
  hosts: {type: array, items: {type: string}, default: [a.test]}
  gate: {type: string, default: ""}
  password: {type: string, secret: true, default: ""}
resources:
  note:
    type: stackyard:index:File
    properties:
      path: ${file}
      content: ${greeting}
  server:
    type: probe:index:Thing
    properties:
      gate: ${gate}
      value: ${password}
    options:
      dependsOn: ["${note}"]
outputs:
  greeting: ${greeting}
  settings: {size: "${size}", replicas: "${replicas}", public: "${public}", hosts: "${hosts}"}
  login:
    fn::secret: user:${password}
