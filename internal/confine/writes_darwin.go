package confine

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// Writes calls run, which must start cmd. The command can then write only below the folders.
func Writes(cmd *exec.Cmd, folders []string, run func() error) error {
	profile := fmt.Sprintf("(version 1) (allow default) (deny file-write*) (allow file-write* (literal %q) (subpath \"/dev/fd\"))", os.DevNull)
	args := []string{sandboxExec}
	for i, folder := range folders {
		args = append(args, "-D", fmt.Sprintf("FOLDER%d=%s", i, folder))
		profile += fmt.Sprintf(` (allow file-write* (subpath (param "FOLDER%d")))`, i)
	}
	cmd.Path, cmd.Args = sandboxExec, slices.Concat(args, []string{"-p", profile, cmd.Path}, cmd.Args[1:])
	return run()
}
