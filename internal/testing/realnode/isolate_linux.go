package realnode

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// kubeletSysctls are machine-wide, and a kubelet insists on them. It is shown plain files with these values.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// isolate leaves the node only these to write: its own tmpfs folders, its network's sysctls and its cgroup subtree.
func isolate(cgroup string) error {
	// This comes first, or the mounts below would show on the machine.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE); err != nil {
		return err
	}
	if err := mount("proc", "/proc", "proc", 0); err != nil {
		return err
	}
	cgroups, err := enterCgroups(cgroup)
	if err != nil {
		return fmt.Errorf("enter the node's cgroups: %w", err)
	}
	if err := setReadOnly("/", unix.AT_RECURSIVE); err != nil {
		return err
	}
	for _, dir := range []string{"/run", "/var/lib", "/var/log", "/dev/shm"} {
		if err := mount("tmpfs", dir, "tmpfs", 0); err != nil {
			return err
		}
	}
	if err := errors.Join(os.Mkdir(os.Getenv("HOME"), 0o700), os.Mkdir(os.TempDir(), 0o700)); err != nil {
		return err
	}
	if err := mountProc(); err != nil {
		return err
	}
	return mountSys(cgroups)
}

// enterCgroups makes the node's subtrees the roots of a new cgroup namespace. It returns a detached mount of each, by
// the place where it belongs.
func enterCgroups(name string) (map[string]int, error) {
	subtrees, err := findSubtrees(name)
	if err != nil {
		return nil, err
	}
	for _, s := range subtrees {
		if err := joinCgroup(s.dir); err != nil {
			return nil, err
		}
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return nil, err
	}
	mounts := map[string]int{}
	for _, s := range subtrees {
		if err := joinCgroup(s.daemonsDir()); err != nil {
			return nil, err
		}
		if mounts[s.mountPoint], err = unix.OpenTree(unix.AT_FDCWD, s.dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC); err != nil {
			return nil, err
		}
	}
	return mounts, nil
}

func mountProc() error {
	if err := mount("proc", "/proc", "proc", 0); err != nil {
		return err
	}
	// The sysctls under net are the network namespace's own. They get a mount of their own, which stays writable.
	for _, dir := range []string{"/proc/sys/net", "/proc/sys"} {
		if err := mount(dir, dir, "", unix.MS_BIND|unix.MS_REC); err != nil {
			return err
		}
	}
	if err := setReadOnly("/proc/sys", 0); err != nil {
		return err
	}
	for name, value := range kubeletSysctls {
		if err := coverFile("/proc/sys/"+name, value+"\n"); err != nil {
			return err
		}
	}
	return nil
}

// mountSys replaces the machine's sysfs, so that the node sees its own network devices and cgroups and no others.
func mountSys(cgroups map[string]int) error {
	if err := unix.Unmount("/sys", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount /sys: %w", err)
	}
	if err := mount("sysfs", "/sys", "sysfs", unix.MS_RDONLY); err != nil {
		return err
	}
	if err := mount("tmpfs", cgroupRoot, "tmpfs", 0); err != nil {
		return err
	}
	for dir, detached := range cgroups {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := unix.MoveMount(detached, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return fmt.Errorf("mount %s: %w", dir, err)
		}
	}
	return nil
}

// coverFile shows the node other content in place of one of the machine's files.
func coverFile(path, content string) error {
	cover := filepath.Join("/run", "cover"+strings.ReplaceAll(path, "/", "-"))
	if err := os.WriteFile(cover, []byte(content), 0o644); err != nil {
		return err
	}
	return mount(cover, path, "", unix.MS_BIND)
}

func mount(source, target, fileSystem string, flags uintptr) error {
	if err := unix.Mount(source, target, fileSystem, flags, ""); err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}

// setReadOnly changes the mount in this namespace, and not the file system that it shows.
func setReadOnly(target string, flags uint) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, target, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("make %s read-only, which needs Linux 5.12: %w", target, err)
	}
	return nil
}
