package confine

import (
	"errors"
	"fmt"
	"os/exec"
)

// Available says why Start cannot work here. macOS has sandbox-exec, but a process under it could not use Writes.
func Available() error { return errors.New("that takes Linux") }

// Start fails, as Available says.
func Start(*exec.Cmd, []Rule) error { return fmt.Errorf("confining a process: %w", Available()) }
