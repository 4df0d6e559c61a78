name: hello-yaml
runtime: yaml
description: A small web site, as files on this machine

config:
  title:
    type: string
    default: Hello from Stackyard
    description: The heading of the page

resources:
  page:
    type: stackyard:index:File
    properties:
      path: index.html
      content: |
        <!doctype html>
        <link rel="stylesheet" href="style.css">
        <h1>${title}</h1>
  style:
    type: stackyard:index:File
    properties:
      path: style.css
      content:
        fn::readFile: style.css

outputs:
  page: ${page.absolutePath}
