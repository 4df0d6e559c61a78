package cli

import (
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"golang.org/x/sys/unix"
)

// ensurePulumiHome sets PULUMI_HOME from HOME for an account with no usable home folder, such as nobody. Pulumi takes
// the home folder from the user database, and creates its own folder there even to check for a login.
func ensurePulumiHome() {
	if env.Home.Value() != "" {
		return
	}
	if dir, err := workspace.GetPulumiHomeDir(); err == nil {
		if _, err := os.Stat(dir); err == nil || unix.Access(filepath.Dir(dir), unix.W_OK) == nil {
			return
		}
	}
	if user, err := os.UserHomeDir(); err == nil {
		_ = os.Setenv(env.Home.Var().Name(), filepath.Join(user, workspace.BookkeepingDir))
	}
}
