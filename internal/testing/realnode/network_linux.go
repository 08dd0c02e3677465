package realnode

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// Name is the node's name and host name.
	Name = "node-1"
	// IP is the node's address, at which pods reach a test's servers. A kubelet refuses loopback, so it is one of those
	// set aside for documentation.
	IP = "192.0.2.1"

	podRange     = "10.244.0.0/24"
	serviceRange = "10.96.0.0/16"
	// apiServiceIP is the first of that range, which the Service kubernetes gets.
	apiServiceIP = "10.96.0.1"
)

// setUpNetwork gives the empty network namespace an address, and no way out.
func setUpNetwork() error {
	if err := unix.Sethostname([]byte(Name)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	for _, args := range [][]string{
		{"link", "set", "lo", "up"},
		{"address", "add", IP + "/32", "dev", "lo"},
		// A packet needs a route before kube-proxy's rules get to see it.
		{"route", "add", serviceRange, "dev", "lo", "src", IP},
	} {
		if out, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("ip %v: %w: %s", args, err, out)
		}
	}
	return useClusterDNS()
}

// useClusterDNS lets tests and their commands call a Service as NAME.NAMESPACE.svc.
func useClusterDNS() error {
	const file, content = "/etc/resolv.conf", "nameserver " + IP + "\nsearch cluster.local\noptions ndots:5\n"
	if _, err := os.Stat(file); err == nil {
		return coverFile(file, content)
	}
	// Under systemd it is a link into /run, which is empty here.
	target, err := os.Readlink(file)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join("/etc", target)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.WriteFile(target, []byte(content), 0o644)
}
