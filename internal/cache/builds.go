package cache

import (
	"context"
	"os"
	"path/filepath"

	"github.com/stackyard-dev/stackyard/internal/home"
)

// buildPrefix starts the name of each folder that Builds fills.
const buildPrefix = "build@"

// Builds keeps installs and binaries, each under a key that says what it was made from.
//
// A build is made in a folder with a random name and stays there, since a virtual environment cannot be moved. Its key
// is a symlink to that folder, made last. So an interrupted build is never found, and an installer that outlives its
// run writes to a folder that nothing uses.
type Builds struct {
	Home  home.Dir
	Holds *Holds
}

// Lock holds the named entry, and takes an exclusive lock for changing it until release is called.
func (b Builds) Lock(ctx context.Context, name string) (entry string, release func(), err error) {
	entry = filepath.Join(b.Home.Builds(), name)
	if err := b.Holds.Hold(entry); err != nil {
		return "", nil, err
	}
	release, err = home.Lock(ctx, entry, nil)
	return entry, release, err
}

// Find holds and returns the folder of a finished build, or "".
func (b Builds) Find(key string) (string, error) {
	name, err := os.Readlink(filepath.Join(b.Home.Builds(), key))
	if err != nil {
		return "", nil
	}
	dir := filepath.Join(b.Home.Builds(), name)
	if err := b.Holds.Hold(dir); err != nil || !exists(dir) {
		return "", err
	}
	return dir, nil
}

// Get is Find, but has fill make a build that is missing. Of several callers one fills, and the others wait.
func (b Builds) Get(ctx context.Context, key string, fill func(dir string) error) (string, error) {
	if dir, err := b.Find(key); dir != "" || err != nil {
		return dir, err
	}
	link, release, err := b.Lock(ctx, key)
	if err != nil {
		return "", err
	}
	defer release()
	if dir, err := b.Find(key); dir != "" || err != nil {
		return dir, err
	}
	dir, err := b.make(fill)
	if err != nil {
		return "", err
	}
	return dir, publish(link, dir)
}

// Add makes a build whose key is known only once fill returns. If that key already has a build, Add discards the new
// one and returns the old.
func (b Builds) Add(ctx context.Context, fill func(dir string) (key string, err error)) (string, error) {
	var key string
	dir, err := b.make(func(dir string) (err error) {
		key, err = fill(dir)
		return err
	})
	if err != nil {
		return "", err
	}
	link, release, err := b.Lock(ctx, key)
	if err != nil {
		return "", err
	}
	defer release()
	if earlier, err := b.Find(key); earlier != "" || err != nil {
		_ = removeAll(dir)
		return earlier, err
	}
	return dir, publish(link, dir)
}

func (b Builds) make(fill func(dir string) error) (string, error) {
	dir := filepath.Join(b.Home.Builds(), buildPrefix+randomName())
	if err := b.Holds.Hold(dir); err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		_ = removeAll(dir)
		return "", err
	}
	return dir, nil
}

func publish(link, dir string) error {
	// A link to a build that was pruned may be in the way.
	if err := os.RemoveAll(link); err != nil {
		return err
	}
	return os.Symlink(filepath.Base(dir), link)
}
