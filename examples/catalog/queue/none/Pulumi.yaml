name: no-queue
runtime: yaml
description: Stands in for the queue of an application that has none

config:
  name:
    type: string

outputs:
  url: ""
  bucket: ""
