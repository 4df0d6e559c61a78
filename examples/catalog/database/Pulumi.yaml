name: database
runtime: yaml
description: A PostgreSQL database, with an owner whose password is generated

packages:
  postgresql:
    source: terraform-provider
    version: 1.1.2
    parameters: [cyrilgdn/postgresql, 1.26.0]
  random:
    source: terraform-provider
    version: 1.1.2
    parameters: [hashicorp/random, 3.9.0]

config:
  name:
    type: string
    description: The name of the database and of its owner
  connectionLimit:
    type: integer
    default: 20
    description: How many connections the owner may have at once
  passwordVersion:
    type: integer
    default: 1
    description: Raise this to get a new password
  endpoint:
    type: string
    description: The server's host and port, as its clients reach it

resources:
  password:
    type: random:Password
    properties:
      length: 32
      # It goes into a URL.
      special: false
      keepers:
        version: v${passwordVersion}
  owner:
    type: postgresql:Role
    properties:
      name: ${name}
      login: true
      password: ${password.result}
      connectionLimit: ${connectionLimit}
  database:
    type: postgresql:Database
    properties:
      name: ${name}
      owner: ${owner.name}

outputs:
  url: postgres://${owner.name}:${password.result}@${endpoint}/${database.name}
