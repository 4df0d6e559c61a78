package catalog

import _ "embed" // for the schema

// Schema is the JSON Schema of a catalog file, for editors. It knows the file's shape, and Check knows the rest.
//
//go:embed catalog.schema.json
var Schema string
