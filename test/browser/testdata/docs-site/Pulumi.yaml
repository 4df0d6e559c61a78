name: docs-site
runtime: yaml
description: A documentation site for one product, with a search index and a theme.
template:
  displayName: Documentation site
config:
  title: {type: string, default: Product guide, description: The heading of every page.}
  hostname: {type: string, default: docs.example.com, description: Where readers find it. Changing this replaces the front page.}
  audience: {type: string, default: internal, description: Who may read it.}
  results: {type: integer, default: 10, description: How many a search shows.}
  comments: {type: boolean, default: true, description: Lets readers comment on each page.}
  searchKey: {type: string, secret: true, default: ""}
resources:
  front-page:
    type: stackyard:index:File
    properties: {path: "${hostname}/index.html", content: "<h1>${title}</h1>"}
  search-index:
    type: stackyard:index:File
    properties: {path: search.conf, content: "results = ${results}"}
  access-rules:
    type: stackyard:index:File
    properties: {path: access.conf, content: "audience = ${audience}, comments = ${comments}"}
  theme:
    type: stackyard:index:Program
    properties: {source: ./theme}
outputs:
  url: https://${hostname}
  audience: ${audience}
  searchLogin:
    fn::secret: search:${searchKey}
