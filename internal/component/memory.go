package component

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/cache"
)

const (
	envProgramMemory = "STACKYARD_MAX_SUBPROGRAM_BYTES"
	// programMemoryDefault is what a TypeScript program takes while it is type-checked.
	programMemoryDefault = "256MiB"
)

// programMemory is the memory that must be free for a sub-program to start beside others.
func programMemory() (int64, error) {
	bytes, err := cache.ParseSize(cmp.Or(os.Getenv(envProgramMemory), programMemoryDefault))
	if err != nil {
		return 1, fmt.Errorf("%s: %w", envProgramMemory, err)
	}
	return max(bytes, 1), nil
}

// cgroupVersions say where each version of Linux's control groups has a process's group and that group's memory.
var cgroupVersions = []struct {
	group                          *regexp.Regexp
	root, limit, usage, statPrefix string
}{
	{regexp.MustCompile(`(?m)^0::(/.*)$`), "sys/fs/cgroup", "memory.max", "memory.current", ""},
	{regexp.MustCompile(`(?m)^\d+:memory:(/.*)$`), "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
}

// freeMemory is the least that the machine and each of this process's control groups has left. It has no bound where
// the system does not say.
func freeMemory(system fs.FS) int64 {
	// number reads the figure after a label at the start of a line.
	number := func(file, label string) (int64, bool) {
		content, _ := fs.ReadFile(system, file)
		_, rest, found := strings.Cut("\n"+string(content), "\n"+label)
		figure, err := strconv.ParseInt(append(strings.Fields(rest), "")[0], 10, 64)
		return figure, found && err == nil
	}
	free := int64(math.MaxInt64)
	if kib, known := number("proc/meminfo", "MemAvailable:"); known {
		free = kib << 10
	}
	groups, _ := fs.ReadFile(system, "proc/self/cgroup")
	for _, version := range cgroupVersions {
		match := version.group.FindSubmatch(groups)
		if match == nil {
			continue
		}
		for dir := path.Join(version.root, path.Clean(string(match[1]))); strings.HasPrefix(dir, version.root); dir = path.Dir(dir) {
			if limit, bounded := number(path.Join(dir, version.limit), ""); bounded {
				used, _ := number(path.Join(dir, version.usage), "")
				// The kernel gives up cached files before it ends a process.
				active, _ := number(path.Join(dir, "memory.stat"), version.statPrefix+"active_file ")
				inactive, _ := number(path.Join(dir, "memory.stat"), version.statPrefix+"inactive_file ")
				free = min(free, limit-max(0, used-active-inactive))
			}
		}
	}
	return free
}
