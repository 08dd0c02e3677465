package localkube_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fairlead-io/fairlead/internal/platform/child"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// With this variable set, the test binary is a program that runs a control plane until it is killed.
const ownerDir = "LOCALKUBE_TEST_OWNER_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(ownerDir); dir != "" {
		cp, err := localkube.Start(context.Background(), localkube.Options{Dir: dir})
		fmt.Println("started:", err)
		if err == nil {
			<-cp.Failed()
		}
		os.Exit(1)
	}
	os.Exit(kubetest.Main(m))
}

func TestAControlPlaneThroughItsLife(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data dir")
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), ownerDir+"="+dir)
	out, err := cmd.StdoutPipe()
	kubetest.Must(t, err)
	owner, err := child.Start(cmd)
	kubetest.Must(t, err)
	defer owner.Kill()
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "started: <nil>\n" {
		t.Fatal(line)
	}
	cfg, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig"))
	kubetest.Must(t, err)
	core := kubernetes.NewForConfigOrDie(cfg).CoreV1()
	stored, err := core.ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kept"}},
		metav1.CreateOptions{})
	kubetest.Must(t, err)
	children := childrenOf(t, owner.PID())
	if len(children) != 2 {
		t.Fatalf("want two children, got %v", children)
	}

	t.Run("its controllers work", func(t *testing.T) {
		kubetest.Eventually(t, func() error {
			_, err := core.ServiceAccounts("default").Get(t.Context(), "default", metav1.GetOptions{})
			return err
		})
	})
	t.Run("every port is on loopback and refuses strangers", func(t *testing.T) {
		addresses := listeners(t, append(children, owner.PID()))
		if len(addresses) != 2 {
			t.Fatalf("want etcd and the API server, got %v", addresses)
		}
		stranger := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		for _, address := range addresses {
			hexPort, loopback := strings.CutPrefix(address, "0100007F:")
			if !loopback {
				t.Fatalf("listens on %s", address)
			}
			port, _ := strconv.ParseInt(hexPort, 16, 32)
			if resp, err := stranger.Get(fmt.Sprintf("https://127.0.0.1:%d/version", port)); err == nil {
				_ = resp.Body.Close()
				if resp.StatusCode != http.StatusUnauthorized {
					t.Errorf("port %d answers a stranger with %s", port, resp.Status)
				}
			}
		}
	})
	t.Run("its files are private", func(t *testing.T) {
		kubetest.Must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if info, err := d.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %s", path, info.Mode())
			}
			return nil
		}))
	})
	t.Run("a second owner is refused", func(t *testing.T) {
		if _, err := localkube.Start(t.Context(), localkube.Options{Dir: dir}); !errors.Is(err, localkube.ErrInUse) {
			t.Fatalf("got %v", err)
		}
	})
	t.Run("no child outlives a SIGKILL", func(t *testing.T) {
		kubetest.Must(t, owner.Signal(os.Kill))
		<-owner.Done()
		kubetest.Eventually(t, func() error {
			for _, pid := range children {
				if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil && !strings.Contains(string(stat), ") Z ") {
					return fmt.Errorf("process %d lives", pid)
				}
			}
			return nil
		})
	})
	for _, after := range []string{"SIGKILL", "stop"} {
		t.Run("data and kubeconfig survive a "+after, func(t *testing.T) {
			if dying, err := net.Listen("tcp", strings.TrimPrefix(cfg.Host, "https://")); err == nil { // or else the real one still has it
				time.AfterFunc(2*time.Second, func() { _ = dying.Close() })
			}
			kubetest.Start(t, localkube.Options{Dir: dir, NoControllers: true})
			got, err := core.ConfigMaps("default").Get(t.Context(), "kept", metav1.GetOptions{})
			replaced := err == nil && got.UID != stored.UID
			if apierrors.IsNotFound(err) || replaced {
				t.Fatal("the ConfigMap is lost")
			}
			kubetest.Must(t, err)
		})
	}
}

func TestADirectoryThatIsNotOursIsLeftAlone(t *testing.T) {
	for file, want := range map[string]string{"kubeconfig": "did not write", "kube/format": "newer Fairlead"} {
		dir := t.TempDir()
		path := filepath.Join(dir, file)
		kubetest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		kubetest.Must(t, os.WriteFile(path, []byte("99"), 0o600))
		if _, err := localkube.Start(t.Context(), localkube.Options{Dir: dir}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", file, err)
		}
		if data, _ := os.ReadFile(path); string(data) != "99" {
			t.Errorf("%s was overwritten", file)
		}
	}
}

func childrenOf(t *testing.T, parent int) (pids []int) {
	t.Helper()
	stats, err := filepath.Glob("/proc/[0-9]*/status")
	kubetest.Must(t, err)
	for _, path := range stats {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// listeners returns the TCP addresses that the processes listen on, as /proc/net spells them.
func listeners(t *testing.T, pids []int) (addresses []string) {
	t.Helper()
	sockets := map[string]bool{}
	for _, pid := range pids {
		fds, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		kubetest.Must(t, err)
		for _, fd := range fds {
			target, _ := os.Readlink(fd)
			sockets[target] = true
		}
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		data, _ := os.ReadFile(table)
		for line := range strings.Lines(string(data)) {
			if f := strings.Fields(line); f[3] == "0A" && sockets["socket:["+f[9]+"]"] {
				addresses = append(addresses, f[1])
			}
		}
	}
	return addresses
}
