//go:build pods && linux

package pods

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/realnode"
)

// patience is generous, since pods start slowly on a loaded machine.
const patience = 4 * time.Minute

var keep = flag.Bool("keep", false, "after a failure, keep the node running until Ctrl-C")

func TestMain(m *testing.M) { os.Exit(realnode.Main(m)) }

// shell runs commands as an administrator would on the node.
type shell struct{ *testing.T }

// try returns a command's standard output. Its error has the rest.
func (s shell) try(stdin string, command ...string) (string, error) {
	// Not the test's context, which has ended by the time a failure is described.
	ctx, cancel := context.WithTimeout(context.Background(), patience+time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", strings.Join(command, " "), err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// run runs a line, whose words hold no spaces, and ends the test if it fails.
func (s shell) run(line string, args ...any) string {
	s.Helper()
	out, err := s.try("", strings.Fields(fmt.Sprintf(line, args...))...)
	kubetest.Must(s, err)
	return out
}

// await repeats a line until it succeeds and its output holds want. It returns that output.
func (s shell) await(want, line string) string {
	s.Helper()
	// Each try starts a program, so it asks less often than kubetest.Eventually.
	for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
		out, err := s.try("", strings.Fields(line)...)
		if err == nil && strings.Contains(out, want) {
			return out
		}
		if time.Now().After(deadline) {
			s.Fatalf("after %s, %s still does not print %q (error: %v):\n%s", patience, line, want, err, out)
		}
	}
}

func (s shell) apply(manifest string) error {
	_, err := s.try(manifest, "kubectl", "apply", "-f", "-")
	return err
}

func (s shell) equal(what, got, want string) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (s shell) writeFile(name string, content []byte) (path string) {
	s.Helper()
	path = filepath.Join(s.TempDir(), name)
	kubetest.Must(s, os.WriteFile(path, content, 0o600))
	return path
}

// step logs how long a part of the story took. The parts build on each other, so they are not subtests.
func (s shell) step(name string, do func()) {
	s.Helper()
	start := time.Now()
	do()
	s.Logf("%5.1fs  %s", time.Since(start).Seconds(), name)
}

// describeFailure prints what one would look at first, since the node and its logs end with the test.
func (s shell) describeFailure() {
	if !s.Failed() {
		return
	}
	for _, line := range []string{
		"kubectl get nodes,pods,jobs -A -o wide",
		"kubectl events -A --types=Warning",
		"kubectl get bundles -A -o jsonpath={..status}",
		"kubectl logs -n fairlead-system -l app.kubernetes.io/name=fairlead-hub --prefix --tail=20",
		"kubectl logs -n fairlead-agent deployment/fairlead-agent --tail=40",
		"tail -n 10 /run/node/kubelet.log /run/node/containerd.log /run/node/kube-proxy.log",
	} {
		out, err := s.try("", strings.Fields(line)...)
		if err != nil {
			out = err.Error()
		}
		s.Logf("$ %s\n%s", line, out)
	}
	if *keep {
		s.Logf("The node stays. Enter it with: nsenter --all --target PID_OF_ITS_KUBELET env KUBECONFIG=%s bash", os.Getenv("KUBECONFIG"))
		select {}
	}
}
