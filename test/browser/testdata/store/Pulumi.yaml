name: store
runtime: yaml
description: A server with a fixed address, like a database with a name. A new encoding replaces it.
config:
  address: {type: string, default: orders}
  encoding: {type: string, default: utf8}
  note: {type: string, default: none}
  label: {type: string, default: plain}
  hosts: {type: array, items: {type: string}, default: [a.test]}
  gate: {type: string, default: ""}
  guarded: {type: boolean, default: false}
  password: {type: string, secret: true, default: ""}
resources:
  server:
    type: probe:index:Server
    properties:
      address: ${address}
      zone: ${encoding}
      value: {note: "${note}", password: "${password}"}
      gate: ${gate}
    options:
      protect: ${guarded}
      deleteBeforeReplace: false
outputs:
  label: ${label}
  hosts: ${hosts}
