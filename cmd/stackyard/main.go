// Stackyard deploys Pulumi programs from wherever they live.
package main

import (
	"os"

	"github.com/stackyard-dev/stackyard/internal/cli"
	_ "github.com/stackyard-dev/stackyard/internal/heap"
)

func main() { os.Exit(cli.Main()) }
