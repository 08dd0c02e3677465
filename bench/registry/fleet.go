package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
)

const tenantID = "t-bench"

var facts = map[string]string{"cloud": "hetzner", "distribution": "k3s", "region": "fsn1"}

// fleet is a control plane, and a hub in a process of its own.
type fleet struct {
	kube          client.Client
	admin, tenant *restapi.Client
	size          int
	cleanups      []func()
}

func (f *fleet) stop() {
	for _, cleanup := range slices.Backward(f.cleanups) {
		cleanup()
	}
}

// startFleet returns a fleet to stop even with an error.
func startFleet(ctx context.Context) (*fleet, error) {
	f := &fleet{}
	dir, err := os.MkdirTemp("", "fairlead-bench-")
	if err != nil {
		return f, err
	}
	f.cleanups = append(f.cleanups, func() { _ = os.RemoveAll(dir) })
	plane, err := localkube.Start(ctx, localkube.Options{Dir: filepath.Join(dir, "plane"), Disposable: true, NoControllers: true, Progress: os.Stderr})
	if err != nil {
		return f, err
	}
	f.cleanups = append(f.cleanups, plane.Stop)
	address, err := f.startHub(ctx, plane.Kubeconfig, filepath.Join(dir, "hub.log"))
	if err != nil {
		return f, err
	}
	transport := &http.Transport{MaxIdleConnsPerHost: *workers}
	f.admin = &restapi.Client{Hub: "http://" + address, Token: plane.Token, Transport: transport}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return f.admin.Do(ctx, http.MethodGet, "/readyz", nil, nil) == nil, nil
	})
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "hub.log"))
		return f, fmt.Errorf("the hub did not start: %w\n%s", err, log)
	}
	template := &v1alpha1.ClusterTemplate{GitRepo: v1alpha1.TemplateGitRepo{URL: catalog("{{ .Name }}")}}
	if err := f.admin.Create(ctx, "/tenants", restapi.TenantInput{ID: tenantID, ClusterTemplate: template}, nil); err != nil {
		return f, err
	}
	var token restapi.TenantToken
	if err := f.admin.Do(ctx, http.MethodPost, "/tenants/"+tenantID+"/tokens", nil, &token); err != nil {
		return f, err
	}
	f.tenant = &restapi.Client{Hub: f.admin.Hub, Token: token.Token, Transport: transport}
	f.kube, err = client.New(plane.Config(), client.Options{Scheme: scheme.All})
	return f, err
}

func (f *fleet) startHub(ctx context.Context, kubeconfig, logFile string) (address string, err error) {
	if address, err = fleetsim.FreeAddress("127.0.0.1"); err != nil {
		return "", err
	}
	log, err := os.Create(logFile)
	if err != nil {
		return "", err
	}
	defer log.Close()
	hub := exec.CommandContext(ctx, *binary, "hub", "--kubeconfig", kubeconfig, "--listen", address)
	hub.Stderr = log
	if err := hub.Start(); err != nil {
		return "", err
	}
	f.cleanups = append(f.cleanups, func() {
		_ = hub.Process.Signal(os.Interrupt)
		_ = hub.Wait()
	})
	return address, nil
}

func catalog(id string) string { return "ssh://git@git.example/catalogs/" + id + ".git" }

// way creates one cluster.
type way func(ctx context.Context, id string) error

// directly makes what the hub would, with an annotation of the size of the hub's own.
func (f *fleet) directly(ctx context.Context, id string) error {
	return f.kube.Create(ctx, &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: id, Annotations: map[string]string{"fairlead.io/create-request": strings.Repeat("0", 49)}},
		Spec: v1alpha1.ClusterSpec{
			Tenant: tenantID, DisplayName: id, Facts: facts, GitRepo: v1alpha1.ClusterGitRepo{URL: catalog(id), Type: v1alpha1.GitRepoAuto},
		},
	})
}

func (f *fleet) through(hub *restapi.Client) way {
	return func(ctx context.Context, id string) error {
		var created restapi.Cluster
		err := hub.Do(ctx, http.MethodPost, "/clusters", restapi.ClusterInput{ID: id, Tenant: tenantID, DisplayName: id, Facts: facts}, &created)
		if err == nil && (created.InstallURL == "" || created.GitRepo.URL != catalog(id)) {
			err = fmt.Errorf("%s has no install URL or no catalog", id)
		}
		return err
	}
}

func (f *fleet) add(ctx context.Context, n int, create way) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(*workers)
	for range n {
		f.size++
		id := fmt.Sprint("c-", f.size)
		group.Go(func() error { return create(ctx, id) })
	}
	return group.Wait()
}

// list checks the number of clusters unless want is negative.
func (f *fleet) list(ctx context.Context, query string, want int) error {
	var clusters []restapi.Cluster
	err := f.admin.Do(ctx, http.MethodGet, "/clusters"+query, nil, &clusters)
	if err == nil && want >= 0 && len(clusters) != want {
		err = fmt.Errorf("the list has %d clusters, not %d", len(clusters), want)
	}
	return err
}

func (f *fleet) tryDeletingTenant(ctx context.Context) error {
	if err := f.kube.Delete(ctx, &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: tenantID}}, client.DryRunAll); !apierrors.IsForbidden(err) {
		return errors.Join(errors.New("deleting the Tenant was not refused"), err)
	}
	return nil
}
