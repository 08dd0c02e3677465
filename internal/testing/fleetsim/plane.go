package fleetsim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/fairlead-io/fairlead/internal/platform/child"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
)

// Under this name, a program that calls RunIfPlane is a control plane.
const planeName = "fleetsim-plane"

// canBePlane is set once this program has shown that it calls RunIfPlane.
var canBePlane atomic.Bool

// Plane is a control plane in a process of its own. Among thousands of simulated agents, etcd's goroutines would wait
// so long for their turn that the hub would lose its Lease.
type Plane struct {
	Kubeconfig string
	Config     *rest.Config
	process    *child.Process
}

func (s *Site) newPlane(ctx context.Context, name string) (*Plane, error) {
	if !canBePlane.Load() {
		return nil, errors.New("this program cannot start a control plane: call fleetsim.RunIfPlane first in its main or TestMain")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(s.Options.Dir, name)
	cmd := exec.Command(self)
	cmd.Args, cmd.Stderr = []string{planeName, dir, strconv.FormatBool(s.Options.Fsync)}, os.Stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p := &Plane{}
	if p.process, err = child.Start(cmd); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, p.process.Kill)()
	kubeconfig, err := io.ReadAll(out)
	if p.Kubeconfig = string(kubeconfig); err != nil || p.Kubeconfig == "" {
		return nil, fmt.Errorf("the control plane in %s did not start: %w", dir, p.process.Wait())
	}
	if p.Config, err = kube.LoadConfig(p.Kubeconfig); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// Stop ends the control plane, and keeps its data.
func (p *Plane) Stop() {
	_ = p.process.Signal(os.Interrupt) // it may have ended
	<-p.process.Done()
}

// RunIfPlane must be called at the start of the main or TestMain of a program that calls Start, since a Plane's process
// is that same program. In that process it serves the control plane and exits. Otherwise it returns at once.
func RunIfPlane() {
	if len(os.Args) != 3 || os.Args[0] != planeName {
		canBePlane.Store(true)
		return
	}
	if err := servePlane(os.Args[1], os.Args[2] == "true"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// servePlane says that it is ready by printing the kubeconfig's path and closing its output.
func servePlane(dir string, fsync bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	plane, err := localkube.Start(ctx, localkube.Options{Dir: dir, NoControllers: true, Disposable: !fsync, Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer plane.Stop()
	fmt.Print(plane.Kubeconfig)
	_ = os.Stdout.Close()
	select {
	case <-ctx.Done():
		return nil
	case err := <-plane.Failed():
		return err
	}
}
