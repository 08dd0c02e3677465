// Package kubetest gives tests real control planes, and ways to wait on them and to disturb their clients.
package kubetest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fairlead-io/fairlead/internal/platform/localkube"
)

// Patience is how long a test waits for something that must happen. It is generous, since tests do not measure speed.
const Patience = 90 * time.Second

var (
	shared   sync.Map // name -> func() (*localkube.ControlPlane, error)
	cleanups struct {
		sync.Mutex
		all []func()
	}
	serial atomic.Int64
)

// Main runs a package's tests and then stops the shared control planes. Call it from TestMain.
func Main(m interface{ Run() int }) int {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	code := m.Run()
	for _, cleanup := range cleanups.all {
		cleanup()
	}
	return code
}

// Shared returns the package's control plane of that name, which starts on first use.
func Shared(t testing.TB, name string) *localkube.ControlPlane {
	t.Helper()
	start, _ := shared.LoadOrStore(fmt.Sprint(name, "/", laneOf(t)), sync.OnceValues(startShared))
	cp, err := start.(func() (*localkube.ControlPlane, error))()
	Must(t, err)
	return cp
}

func startShared() (*localkube.ControlPlane, error) {
	dir, err := os.MkdirTemp("", "fairlead-test-")
	if err != nil {
		return nil, err
	}
	cp, err := localkube.Start(context.Background(), localkube.Options{Dir: dir, Disposable: true, Progress: os.Stderr})
	cleanups.Lock()
	defer cleanups.Unlock()
	cleanups.all = append(cleanups.all, func() {
		if cp != nil {
			cp.Stop()
		}
		_ = os.RemoveAll(dir)
	})
	return cp, err
}

// Start returns a control plane for one test alone. Without opts.Dir it lives in a temporary directory.
func Start(t testing.TB, opts localkube.Options) *localkube.ControlPlane {
	t.Helper()
	laneOf(t)
	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	opts.Disposable, opts.Progress = true, os.Stderr
	cp, err := localkube.Start(t.Context(), opts)
	Must(t, err)
	t.Cleanup(cp.Stop)
	return cp
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until check returns nil, and otherwise ends the test with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %s: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Name returns an object name that no other test in this process has.
func Name(prefix string) string { return fmt.Sprintf("%s-%d", strings.ToLower(prefix), serial.Add(1)) }
