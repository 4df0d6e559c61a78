name: database
runtime: python
description: A database's settings, as a file on this machine

config:
  name:
    type: string
    description: The database's name
  port:
    type: integer
    default: 5432
