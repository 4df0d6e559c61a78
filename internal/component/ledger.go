package component

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/stackyard-dev/stackyard/internal/home"
)

// Ledger holds what all the sub-programs of one operation must agree on: source revisions, and whose outputs are
// incomplete.
type Ledger interface {
	// markIncomplete notes that, in a real update, some of a sub-program's outputs are not known.
	markIncomplete(urn string) error
	isIncomplete(urn string) bool
	// pin calls open with the source's revision, or "" if it has none yet, and remembers the one that open returns.
	pin(ctx context.Context, source string, open func(revision string) (string, error)) error
}

// MemoryLedger serves an operation that runs in one process.
type MemoryLedger struct {
	// Given maps sources to the revisions that they must have.
	Given map[string]string

	mu         sync.Mutex
	used       map[string]string
	incomplete sync.Map
}

func (p *MemoryLedger) markIncomplete(urn string) error {
	p.incomplete.Store(urn, true)
	return nil
}

func (p *MemoryLedger) isIncomplete(urn string) bool {
	_, marked := p.incomplete.Load(urn)
	return marked
}

func (p *MemoryLedger) pin(_ context.Context, source string, open func(string) (string, error)) error {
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
func (p *MemoryLedger) Used() map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.used)
}

// ledgerLifetime is the age at which a folderLedger is deleted, far longer than any run.
const ledgerLifetime = 7 * 24 * time.Hour

// folderLedger is a Ledger in a folder, with a file for each entry.
type folderLedger string

// ParentLedger returns the ledger for plugin processes. Pulumi's CLI starts new plugins between its preview and its
// update, so the ledger is named after their parent process.
func ParentLedger(dir home.Dir) Ledger {
	entries, _ := os.ReadDir(dir.Ledgers())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > ledgerLifetime {
			_ = os.RemoveAll(filepath.Join(dir.Ledgers(), entry.Name()))
		}
	}
	parent := os.Getppid()
	return folderLedger(filepath.Join(dir.Ledgers(), fmt.Sprintf("%d-%.8x", parent, sha256.Sum256([]byte(startTime(parent))))))
}

// startTime tells a process from an earlier one with the same ID. If the time cannot be read, it returns text that
// matches no other process.
func startTime(pid int) string {
	if process, err := procfs.NewProc(pid); err == nil {
		if stat, err := process.Stat(); err == nil {
			boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
			return fmt.Sprintf("%s%d", boot, stat.Starttime)
		}
	}
	if started, err := exec.Command("ps", "-o", "lstart=", "-p", strconv.Itoa(pid)).Output(); err == nil {
		return string(started)
	}
	return time.Now().String()
}

func (p folderLedger) entry(key string) string {
	return filepath.Join(string(p), fmt.Sprintf("%.16x", sha256.Sum256([]byte(key))))
}

func (p folderLedger) markIncomplete(urn string) error {
	if err := os.MkdirAll(string(p), 0o700); err != nil {
		return err
	}
	return os.WriteFile(p.entry(urn), nil, 0o600)
}

func (p folderLedger) isIncomplete(urn string) bool {
	_, err := os.Stat(p.entry(urn))
	return err == nil
}

func (p folderLedger) pin(ctx context.Context, source string, open func(string) (string, error)) error {
	path := p.entry(source)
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
