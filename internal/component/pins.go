package component

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/home"
)

// Pins remembers which revision each remote source resolved to.
type Pins interface {
	// with calls open with the source's revision, or "" if it has none yet, and remembers the one that open returns.
	with(ctx context.Context, source string, open func(revision string) (string, error)) error
}

// MemoryPins serves an operation that runs in one process.
type MemoryPins struct {
	// Given are revisions that the caller insists on.
	Given map[string]string

	mu   sync.Mutex
	used map[string]string
}

func (p *MemoryPins) with(_ context.Context, source string, open func(string) (string, error)) error {
	revision, err := open(p.Given[source])
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used == nil {
		p.used = map[string]string{}
	}
	p.used[source] = revision
	return nil
}

// Used maps each source that was opened to its revision.
func (p *MemoryPins) Used() map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.used)
}

// pinLifetime is far beyond any run.
const pinLifetime = 7 * 24 * time.Hour

// parentPins is a folder of pins.
type parentPins string

// ParentPins serves plugin processes: Pulumi's CLI starts new ones for its update, so they share pins by their parent.
func ParentPins(dir home.Dir) Pins {
	entries, _ := os.ReadDir(dir.Pins())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > pinLifetime {
			_ = os.RemoveAll(filepath.Join(dir.Pins(), entry.Name()))
		}
	}
	parent := os.Getppid()
	return parentPins(filepath.Join(dir.Pins(), fmt.Sprintf("%d-%.8x", parent, sha256.Sum256([]byte(startTime(parent))))))
}

// startTime tells a process from an earlier one with its ID. If it cannot, no other process will match.
func startTime(pid int) string {
	// The field after the command's name is the third, and the start is the twenty-second.
	const startField = 22 - 3
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > startField {
			boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
			return string(boot) + fields[startField]
		}
	}
	if started, err := exec.Command("ps", "-o", "lstart=", "-p", strconv.Itoa(pid)).Output(); err == nil {
		return string(started)
	}
	return time.Now().String()
}

func (p parentPins) with(ctx context.Context, source string, open func(string) (string, error)) error {
	path := filepath.Join(string(p), fmt.Sprintf("%.16x", sha256.Sum256([]byte(source))))
	release, err := home.Lock(ctx, path, nil)
	if err != nil {
		return err
	}
	defer release()
	pinned, _ := os.ReadFile(path)
	revision, err := open(string(pinned))
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(revision), 0o600)
}
