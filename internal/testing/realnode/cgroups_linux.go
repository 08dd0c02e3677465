package realnode

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

const cgroupRoot = "/sys/fs/cgroup"

// subtree is the node's part of one cgroup hierarchy. A machine has one hierarchy with cgroup v2, and several with v1.
type subtree struct {
	mountPoint, dir string
	controllers     []string
}

// findSubtrees says where the subtrees of that name belong: below this process's cgroups, whose limits so still hold.
func findSubtrees(name string) ([]subtree, error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	mounts, err1 := self.MountInfo()
	memberships, err2 := self.Cgroups()
	if err := errors.Join(err1, err2); err != nil {
		return nil, fmt.Errorf("find this process's cgroups: %w", err)
	}
	var subtrees []subtree
	for _, own := range memberships {
		i := slices.IndexFunc(mounts, func(m *procfs.MountInfo) bool { return showsHierarchy(m, own) })
		if i < 0 {
			continue
		}
		parent := filepath.Join("/", strings.TrimPrefix(own.Path, mounts[i].Root))
		if mounts[i].MountPoint == cgroupRoot {
			// With v2 alone, a cgroup that has processes cannot pass controllers down. So the subtree goes beside it.
			parent = filepath.Dir(parent)
		}
		subtrees = append(subtrees, subtree{mounts[i].MountPoint, filepath.Join(mounts[i].MountPoint, parent, name), own.Controllers})
	}
	if len(subtrees) == 0 {
		return nil, fmt.Errorf("no cgroups are mounted in %s, and a kubelet needs them", cgroupRoot)
	}
	return subtrees, nil
}

func showsHierarchy(mount *procfs.MountInfo, cgroup procfs.Cgroup) bool {
	if !strings.HasPrefix(mount.MountPoint, cgroupRoot) {
		return false
	}
	if len(cgroup.Controllers) == 0 {
		return mount.FSType == "cgroup2"
	}
	option, value, _ := strings.Cut(cgroup.Controllers[0], "=") // as in cpu, or name=systemd
	got, has := mount.SuperOptions[option]
	return mount.FSType == "cgroup" && has && got == value
}

// daemonsDir contains the node's own processes, since with v2 the root of the subtree may contain none.
func (s subtree) daemonsDir() string { return filepath.Join(s.dir, "daemons") }

func createSubtrees(subtrees []subtree) error {
	for _, s := range subtrees {
		for _, dir := range []string{s.dir, s.daemonsDir()} {
			if err := s.create(dir); err != nil {
				return fmt.Errorf("create the node's cgroup: %w", err)
			}
		}
	}
	return nil
}

func (s subtree) create(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil || !slices.Contains(s.controllers, "cpuset") {
		return err
	}
	// A new cpuset of v1 has no CPUs and no memory, and so takes no process.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, file), value, 0); err != nil {
			return err
		}
	}
	return nil
}

// joinCgroup moves this process, with all its threads.
func joinCgroup(dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0)
}

// removeSubtrees fails if a process of the node is left.
func removeSubtrees(subtrees []subtree) error {
	var dirs []string
	for _, s := range subtrees {
		_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() { // a subtree that was never made has nothing to remove
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	var failed error
	for _, dir := range slices.Backward(dirs) {
		failed = errors.Join(failed, os.Remove(dir))
	}
	return failed
}
