//go:build !linux

package child

import (
	"errors"
	"os/exec"
)

func tieToParent(*exec.Cmd) error {
	return errors.New("running a local control plane needs Linux: use a Linux VM, or give the hub a cluster with --kubeconfig")
}

func killGroup(int) {}
