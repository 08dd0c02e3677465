package localkube

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// dirFormat is the version of the data directory's layout.
const dirFormat = "1"

// claimDir locks the data directory and checks that this version can read it.
func (cp *ControlPlane) claimDir() error {
	dir := cp.opts.Dir
	if _, err := os.Stat(cp.path("")); errors.Is(err, fs.ErrNotExist) {
		// Pointed at ~/.kube or a project folder, we would overwrite someone's credentials.
		for _, name := range []string{"kubeconfig", "token"} {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return fmt.Errorf("%s already holds a file named %s that Fairlead did not write: choose an empty data directory", dir, name)
			}
		}
	}
	if err := os.MkdirAll(cp.path(""), 0o700); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	if err := os.Chmod(cp.path(""), 0o700); err != nil {
		return err
	}
	cp.lock = flock.New(cp.path("lock"))
	switch locked, err := cp.lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("lock the data directory: %w", err)
	case !locked:
		return fmt.Errorf("data directory %s %w: stop that one, or choose another directory", dir, ErrInUse)
	}
	format, err := readOrCreate(cp.path("format"), func() ([]byte, error) { return []byte(dirFormat + "\n"), nil })
	if err != nil {
		return err
	}
	if got := strings.TrimSpace(string(format)); got != dirFormat {
		return fmt.Errorf("data directory %s has format %q and this version reads format %s: use the newer Fairlead that wrote it",
			dir, got, dirFormat)
	}
	return nil
}

func readOrCreate(path string, create func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err = create(); err != nil {
		return nil, err
	}
	return data, writeFile(path, data)
}

// writeFile replaces a private file in one step, so that a crash leaves the old content or the new.
func writeFile(path string, data []byte) error {
	tmp, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.Write(data)
	if err = errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	return os.Rename(tmp.Name(), path)
}
