package realnode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fairlead-io/fairlead/internal/platform/child"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// The variables by which one stage starts the next.
const (
	stageVariable  = "FAIRLEAD_NODE_STAGE"
	cgroupVariable = "FAIRLEAD_NODE_CGROUP"
	stageInit      = "init"
	stageTests     = "tests"
)

// Main runs a package's tests inside the node's namespaces, and returns their exit status. Call it from TestMain.
func Main(m interface{ Run() int }) int {
	stage := launch
	switch os.Getenv(stageVariable) {
	case stageTests:
		return kubetest.Main(m)
	case stageInit:
		stage = runInit
	}
	status, err := stage()
	if err != nil {
		fmt.Fprintln(os.Stderr, "real node:", err)
		return 1
	}
	return status
}

// again is this program with the same arguments. It goes by /proc, since the node's mounts may hide its path.
func again(env []string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, os.Stdout, os.Stderr
	return cmd
}

// launch runs on the machine. If it is killed with SIGKILL the node ends too, but its empty cgroups stay.
func launch() (status int, err error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("a kubelet needs root: run this as root")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	defer stop()
	path, err := findPrograms(ctx)
	if err != nil {
		return 0, err
	}
	cgroup := fmt.Sprint("fairlead-node-", os.Getpid())
	subtrees, err := findSubtrees(cgroup)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, removeSubtrees(subtrees)) }()
	if err := createSubtrees(subtrees); err != nil {
		return 0, err
	}

	// The node inherits no variable: a proxy or a KUBECONFIG of the machine's would mislead its programs.
	cmd := again([]string{stageVariable + "=" + stageInit, cgroupVariable + "=" + cgroup, "PATH=" + path, "HOME=/run/home", "TMPDIR=/run/tmp"})
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
	}
	first, err := child.Start(cmd)
	if err != nil {
		return 0, fmt.Errorf("make the node's namespaces: %w", err)
	}
	select {
	case <-first.Done():
		if !cmd.ProcessState.Exited() {
			return 0, first.Wait()
		}
		return cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		first.Kill()
		return 0, errors.New("interrupted")
	}
}

// runInit is the first process of the node's namespaces.
func runInit() (status int, err error) {
	if os.Getpid() != 1 {
		return 0, fmt.Errorf("%s is set outside the node: unset it", stageVariable)
	}
	// A cgroup namespace belongs to one thread, so that thread has to start the tests.
	runtime.LockOSThread()
	if err := isolate(os.Getenv(cgroupVariable)); err != nil {
		return 0, err
	}
	if err := setUpNetwork(); err != nil {
		return 0, err
	}
	tests := again(append(os.Environ(), stageVariable+"="+stageTests))
	if err := tests.Start(); err != nil {
		return 0, err
	}
	// containerd's shims leave their parent, and it falls to the first process to reap them.
	for {
		var ended unix.WaitStatus
		pid, err := unix.Wait4(-1, &ended, 0, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, fmt.Errorf("wait for the tests: %w", err)
		}
		if pid == tests.Process.Pid {
			return ended.ExitStatus(), nil
		}
	}
}
