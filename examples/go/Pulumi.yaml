name: hello-go
runtime: go
description: A web page, as a file on this machine

config:
  title:
    type: string
    default: Hello from Stackyard
    description: The heading of the page
