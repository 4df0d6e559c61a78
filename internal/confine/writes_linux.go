package confine

import (
	"os"
	"os/exec"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// Writes calls run, which must start the command. If the kernel has Landlock, the command can write only below the folders.
func Writes(_ *exec.Cmd, folders []string, run func() error) error {
	writable := landlock.RWDirs(folders...).IgnoreIfMissing()
	// Landlock's first version cannot allow moves between folders, and the library would then enforce nothing.
	if version, _ := landlocksys.LandlockGetABIVersion(); version > 1 {
		writable = writable.WithRefer()
	}
	return runRestricted(landlock.V3, []landlock.Rule{landlock.RODirs("/"), landlock.RWFiles(os.DevNull), writable}, run)
}
