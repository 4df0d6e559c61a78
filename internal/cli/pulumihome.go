package cli

import (
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"golang.org/x/sys/unix"
)

// settlePulumiHome serves a user such as nobody, whose account has no usable home folder. Pulumi goes
// by the account and not by HOME, and makes its folder even to find that there is no login.
func settlePulumiHome() {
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
