// Command pulumi-resource-kubernetes is Pulumi's Kubernetes provider, built from its library, for machines that cannot
// download plugins. Its own main package needs generated files, so this one reads the schema from beside the executable.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
)

// version is that of the last release before the commit in go.mod.
const version = "4.24.1"

func main() {
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	schema, err := os.ReadFile(filepath.Join(filepath.Dir(self), "schema.json"))
	if err != nil {
		log.Fatal(err)
	}
	provider.Serve("kubernetes", version, schema, nil)
}
