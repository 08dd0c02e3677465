package uplink

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/agent/store"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// settings are what the install document left in the cluster.
type settings struct {
	hub, cluster, token, ca string
	secret                  *corev1.Secret
}

func readSettings(ctx context.Context, c *guard.Client) (settings, error) {
	key := client.ObjectKey{Namespace: link.AgentNamespace, Name: link.SettingsSecret}
	secret := &corev1.Secret{}
	switch err := c.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return settings{}, fmt.Errorf(
			"this cluster has no Secret %s: apply its install URL first, with kubectl apply -f \"$installURL\"", key)
	case err != nil:
		return settings{}, fmt.Errorf("read Secret %s: %w", key, err)
	}
	text := func(name string) string { return strings.TrimSpace(string(secret.Data[name])) }
	for _, name := range []string{link.SettingFormat, link.SettingHub, link.SettingCluster, link.SettingToken} {
		if text(name) == "" {
			return settings{}, fmt.Errorf("key %q is missing from Secret %s: apply the install URL again", name, key)
		}
	}
	if text(link.SettingFormat) != link.SettingsFormat {
		return settings{}, fmt.Errorf("read Secret %s: %w", key, store.ErrNewerFormat)
	}
	return settings{
		hub: strings.TrimSuffix(text(link.SettingHub), "/"), cluster: text(link.SettingCluster),
		token: text(link.SettingToken), ca: text(link.SettingCA), secret: secret,
	}, nil
}

// watch calls changed when the Secret is no longer the one that was read, until ctx ends.
func (s settings) watch(ctx context.Context, c *guard.Client, changed func()) {
	informer := kube.NewInformer(c, &corev1.Secret{}, &corev1.SecretList{},
		client.InNamespace(link.AgentNamespace), client.MatchingFields{"metadata.name": link.SettingsSecret})
	kube.OnChange(informer, func(secret *corev1.Secret) {
		if !maps.EqualFunc(secret.Data, s.secret.Data, bytes.Equal) {
			changed()
		}
	})
	informer.RunWithContext(ctx)
}

// roots returns the hub's certificate authorities, or nil for the system's.
func (s settings) roots() (*x509.CertPool, error) {
	if s.ca == "" {
		return nil, nil
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(s.ca)) {
		return nil, fmt.Errorf("key %q of Secret %s holds no PEM certificate", link.SettingCA, link.SettingsSecret)
	}
	return roots, nil
}
