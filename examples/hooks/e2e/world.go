package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/platform/child"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
)

const patience = 2 * time.Minute

// world is a control plane and the programs around it.
type world struct {
	dir string
	// metrics is the address of the engine's metrics and probes.
	metrics  string
	cp       *localkube.ControlPlane
	kube     client.Client
	programs map[string]*child.Process
}

func (w *world) start(name string, cmd *exec.Cmd) (*child.Process, error) {
	p, err := child.StartLogged(cmd, filepath.Join(w.dir, name+".log"))
	if err == nil {
		w.programs[name] = p
	}
	return p, err
}

func (w *world) startEngine(kubeconfig string) (*child.Process, error) {
	return w.start("engine", exec.Command("bin/fairlead", "hooks", "--kubeconfig", kubeconfig, "--metrics-address", w.metrics))
}

// trap returns a kubeconfig whose first write of a Cluster's status is announced and never arrives.
func (w *world) trap() (kubeconfig string, sprung <-chan struct{}, closeTrap func(), err error) {
	target, _ := url.Parse(w.cp.Config().Host) // localkube's own
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	if proxy.Transport, err = rest.TransportFor(w.cp.Config()); err != nil {
		return "", nil, nil, err
	}
	announce, secret := make(chan struct{}), "/"+rand.Text()
	var caught atomic.Bool
	// The proxy lends an administrator's token, so it answers only below a path that nobody else knows.
	server := httptest.NewServer(http.StripPrefix(secret, http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodPut || !strings.Contains(req.URL.Path, "/clusters/") || !strings.HasSuffix(req.URL.Path, "/status") {
			proxy.ServeHTTP(rw, req)
			return
		}
		if caught.CompareAndSwap(false, true) {
			close(announce)
		}
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	})))
	kubeconfig = filepath.Join(w.dir, "trap.kubeconfig")
	return kubeconfig, announce, server.Close, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL+secret), 0o600)
}

// apply stands in for kubectl apply. Replacements are pairs of old and new text.
func (w *world) apply(ctx context.Context, file string, replacements ...string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.NewReplacer(replacements...).Replace(string(text))))
	for {
		obj := &unstructured.Unstructured{}
		if err := documents.Decode(&obj.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		if obj.Object == nil {
			continue
		}
		// Its CRD may still be on the way.
		if err := poll(ctx, func() error {
			return w.kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("e2e"))
		}); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
}

// observable checks the engine's probe and metrics.
func (w *world) observable(context.Context) error {
	for path, want := range map[string]string{"/readyz": "ok", "/metrics": `metacontroller_finalize_requests_total{code="200",controller_name="cluster-repositories"`} {
		resp, err := http.Get("http://" + w.metrics + path)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(resp.Body)
		if _ = resp.Body.Close(); err != nil || !strings.Contains(string(body), want) {
			return errors.Join(fmt.Errorf("%s lacks %s", path, want), err)
		}
	}
	return confirm("the engine is ready and counts its calls", nil)
}

func poll(ctx context.Context, check func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// await prints a claim once it has come true.
func await(ctx context.Context, claim string, check func() error) error {
	return confirm(claim, poll(ctx, check))
}

func confirm(claim string, err error) error {
	if err != nil {
		return fmt.Errorf("expected that %s: %w", claim, err)
	}
	fmt.Println("ok ", claim)
	return nil
}

func freePort() string {
	port, err := child.FreePort("127.0.0.1")
	if err != nil {
		log.Panic(err)
	}
	return port
}
