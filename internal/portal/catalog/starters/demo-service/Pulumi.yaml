name: demo-service
runtime: yaml
description: A stand-in for a service that uses a demo database. It is a file, and needs no account and no download.

template:
  displayName: Demo service

config:
  databaseUrl:
    type: string
    secret: true
    description: The service gets its address and password, and no one has to see them.
  hosts:
    type: array
    items: {type: string}
    default: [shop.example.com]
    description: The names that it answers to.

resources:
  settings:
    type: stackyard:index:File
    properties:
      path: service.json
      content:
        fn::toJSON: {database: "${databaseUrl}", hosts: "${hosts}"}

outputs:
  hosts: ${hosts}
