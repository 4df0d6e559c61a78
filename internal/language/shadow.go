package language

import (
	"context"
	"os"
	"os/exec"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"

	"github.com/stackyard-dev/stackyard/internal/confine"
)

// Shadow is a throwaway directory tree that mirrors the file system's paths: the copy of /a/b is at Dir/a/b. A program
// runs in one when what it writes must not reach its real folder.
type Shadow struct {
	Dir string
	// TempDir is the real temporary folder. The program is given its counterpart below Dir.
	TempDir string
}

type shadowKey struct{}

// InShadow has a launcher's Run start the program in a shadow, outside which it can write only to the user's cache folder.
// What the program needs is still installed for the real folder.
func InShadow(ctx context.Context, shadow Shadow) context.Context {
	return context.WithValue(ctx, shadowKey{}, shadow)
}

// Place rewrites a run's paths to their counterparts in the shadow.
func (s Shadow) Place(run plugin.RunInfo) plugin.RunInfo {
	run.Pwd = s.Dir + run.Info.ProgramDirectory()
	run.Info = plugin.NewProgramInfo(s.Dir+run.Info.RootDirectory(), run.Pwd, run.Info.EntryPoint(), run.Info.Options())
	return run
}

func (s Shadow) confine(cmd *exec.Cmd, run func() error) error {
	cmd.Env = append(cmd.Env, "TMPDIR="+s.Dir+s.TempDir, tsNodeCacheVariable+"="+s.Dir+s.TempDir+"/ts-node-cache", "PWD="+cmd.Dir)
	writable := []string{s.Dir}
	if cache, err := os.UserCacheDir(); err == nil {
		writable = append(writable, cache)
	}
	return confine.Writes(cmd, writable, run)
}
