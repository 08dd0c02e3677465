// Package kube is the reading side of Kubernetes that all features share: schemes, client settings and informers.
// LoadConfig finds the cluster, NewInformer keeps a cache of one kind, and Cached and Items read that cache, which may lag.
// Writes go through package guard.
package kube

import (
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fairlead-io/fairlead/internal/platform/textfile"
	"github.com/fairlead-io/fairlead/internal/platform/version"
)

const maxKubeconfigBytes = 16 << 20

// InPod reports whether this process runs in a Kubernetes pod.
func InPod() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// LoadConfig reads the kubeconfig at path, or the pod's own credentials when path is empty. It ignores $KUBECONFIG
// and ~/.kube/config, so that nothing is installed on a cluster that was not named.
func LoadConfig(path string) (cfg *rest.Config, err error) {
	switch {
	case path != "":
		if cfg, err = fromFile(path); err != nil {
			return nil, fmt.Errorf("kubeconfig %s: %w", path, err)
		}
	case InPod():
		if cfg, err = rest.InClusterConfig(); err != nil {
			return nil, fmt.Errorf("read the pod's credentials: %w", err)
		}
	default:
		return nil, errors.New("not running in a pod: name the cluster with --kubeconfig")
	}
	cfg.QPS = -1 // the API server's own fairness does this better
	cfg.UserAgent = "fairlead/" + version.String()
	return cfg, nil
}

func fromFile(path string) (*rest.Config, error) {
	data, err := textfile.Read(path, maxKubeconfigBytes)
	if err != nil {
		return nil, err
	}
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, err
	}
	if len(file.Clusters) == 0 {
		return nil, errors.New("it names no cluster")
	}
	// Certificate paths are relative to the file.
	for _, cluster := range file.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range file.AuthInfos {
		user.LocationOfOrigin = path
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	cfg, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("it has no current context: choose one with 'kubectl config use-context'")
	}
	return cfg, err
}
