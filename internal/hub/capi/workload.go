package capi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

// workloads reaches workload clusters, with the kubeconfigs that Cluster API keeps on the hub.
type workloads struct {
	hub             *guard.Client
	installDocument func(context.Context, *v1alpha1.Cluster) ([]any, error)
}

func (w workloads) task(o observation, kind taskKind) taskFunc {
	return func(ctx context.Context) taskResult {
		var kubeSystem corev1.Namespace
		workload, err := w.connect(ctx, o.source)
		if err == nil {
			err = remoteError("read namespace kube-system", workload.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &kubeSystem))
		}
		if err == nil && kind == install {
			err = w.install(ctx, o.record, workload)
		}
		result := taskResult{workload: fmt.Sprintf("%.64s", kubeSystem.UID)}
		switch {
		case err != nil && kind == identify:
			result.message = fmt.Sprintf("A new object has its source's name, and has yet to show which cluster it is: %v.", err)
		case err != nil:
			result.message = fmt.Sprintf("The agent is not installed yet: %v.", err)
		case kind == install:
			result.message = "The agent is installed and has yet to enrol. It needs a node to run on, and a way to the hub."
		}
		return result
	}
}

// connect reads the kubeconfig afresh, since its credentials rotate.
func (w workloads) connect(ctx context.Context, s *source) (*guard.Client, error) {
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: s.Namespace, Name: s.Name + "-kubeconfig"}
	if err := w.hub.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no Secret %s", key)
	} else if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", key, err)
	}
	if slices.ContainsFunc(secret.OwnerReferences, s.isNamesake) {
		return nil, fmt.Errorf("an earlier Cluster of this name owns Secret %s", key)
	}
	// The source is read after its Secret. If it is still the same and active, that Secret was no successor's.
	whole := s.whole.DeepCopy()
	if err := w.hub.Refresh(ctx, whole); err != nil {
		return nil, fmt.Errorf("read the source: %w", err)
	}
	if now, err := readSource(whole); err != nil || now.paused() || now.DeletionTimestamp != nil {
		return nil, errors.New("the source is paused or being deleted")
	}
	cfg, err := inlineConfig(secret.Data["value"])
	if err != nil {
		return nil, fmt.Errorf("key 'value' of Secret %s: %w", key, err)
	}
	workload, err := guard.New(cfg, scheme.All, "fairlead-hub")
	if err != nil {
		return nil, fmt.Errorf("key 'value' of Secret %s: its certificates or key cannot be read", key)
	}
	return workload, nil
}

func (w workloads) install(ctx context.Context, record *v1alpha1.Cluster, workload *guard.Client) error {
	// This reads the record live, and fails if it is being deleted.
	items, err := w.installDocument(ctx, record.DeepCopy())
	if err != nil {
		return err
	}
	for _, item := range items {
		obj := &unstructured.Unstructured{}
		if obj.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(item); err != nil {
			return err
		}
		if err := workload.Install(ctx, obj); err != nil {
			return remoteError("install "+obj.GetKind()+" "+obj.GetName(), err)
		}
	}
	return nil
}

// remoteError leaves out what the server said: the kubeconfig's author chose that server, and must not get to read
// the hub's neighbours through our status.
func remoteError(step string, err error) error {
	var status apierrors.APIStatus
	var network *url.Error
	var dial *net.OpError
	var certificate *tls.CertificateVerificationError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &status):
		code := int(status.Status().Code)
		return fmt.Errorf("%s: the cluster answered %d %s", step, code, http.StatusText(code))
	case errors.As(err, &certificate):
		return fmt.Errorf("%s: the cluster's certificate does not match the kubeconfig", step)
	case errors.As(err, &dial) && dial.Op == "dial":
		return fmt.Errorf("%s: %w", step, dial)
	case errors.As(err, &network):
		return fmt.Errorf("%s: the cluster does not answer", step)
	}
	return fmt.Errorf("%s: it is being deleted, or the server is not a Kubernetes API server", step)
}
