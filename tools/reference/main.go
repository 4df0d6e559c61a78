// Reference writes the manual's reference pages, from what a built binary says of itself:
//
//	reference BINARY FOLDER
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const notice = "<!-- `make generate` writes this page. -->\n\n"

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: reference BINARY FOLDER")
		os.Exit(2)
	}
	binary, folder := os.Args[1], os.Args[2]
	err := errors.Join(
		write(filepath.Join(folder, "cli.md"), commandsPage, exec.Command(binary, "outline")),
		write(filepath.Join(folder, "crds.md"), resourcesPage, exec.Command(binary, "install", "--crds-only")),
	)
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func write(path string, render func([]byte) ([]byte, error), source *exec.Cmd) error {
	// A flag's default may come from the environment.
	source.Env, source.Stderr = []string{}, os.Stderr
	output, err := source.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	page, err := render(output)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.WriteFile(path, append([]byte(notice), page...), 0o644)
}

var markup = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "[", `\[`)

// cell makes plain text fit in a table.
func cell(text string) string { return markup.Replace(strings.Join(strings.Fields(text), " ")) }
