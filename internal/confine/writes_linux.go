package confine

import (
	"os"
	"os/exec"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// Writes calls run, which starts the command. That can write only below the folders, if the kernel has Landlock.
func Writes(_ *exec.Cmd, folders []string, run func() error) error {
	writable := landlock.RWDirs(folders...).IgnoreIfMissing()
	// Landlock's first version cannot allow moves between folders, and the library would then enforce nothing.
	if version, _ := landlocksys.LandlockGetABIVersion(); version > 1 {
		writable = writable.WithRefer()
	}
	return restricted(landlock.V3, []landlock.Rule{landlock.RODirs("/"), landlock.RWFiles(os.DevNull), writable}, run)
}
