name: theme
runtime: yaml
resources:
  stylesheet:
    type: stackyard:index:File
    properties: {path: style.css, content: "body { font-family: sans-serif }"}
