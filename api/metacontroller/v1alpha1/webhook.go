package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Hooks are a controller's web hooks.
type Hooks struct {
	// Sync is told what exists and answers what should.
	Sync *Hook `json:"sync,omitempty"`
	// Finalize replaces sync for a parent that is being deleted or is no longer selected.
	Finalize *Hook `json:"finalize,omitempty"`
	// Customize names further objects to send to the other two.
	Customize *Hook `json:"customize,omitempty"`
	// PreUpdateChild is accepted and never called.
	PreUpdateChild *Hook `json:"preUpdateChild,omitempty"`
	// PostUpdateChild is accepted and never called.
	PostUpdateChild *Hook `json:"postUpdateChild,omitempty"`
}

// HookVersion is a version of the request and response formats.
//
// +kubebuilder:validation:Enum=v1;v2
type HookVersion string

// The hook versions.
const (
	HookV1 HookVersion = "v1"
	HookV2 HookVersion = "v2"
)

// Hook is one web hook.
type Hook struct {
	// +kubebuilder:default=v1
	Version HookVersion `json:"version,omitempty"`
	Webhook *Webhook    `json:"webhook,omitempty"`
}

// Webhook says where and how a hook is called.
type Webhook struct {
	Connection `json:",inline"`
	// URL is the hook's address. It wins over service and path.
	URL string `json:"url,omitempty"`
	// Service, with path, is another way to give the address.
	Service *ServiceReference `json:"service,omitempty"`
	// Path follows the service's port directly, so it needs its leading slash.
	Path *string `json:"path,omitempty"`
	// Timeout bounds the whole exchange. The default is 10s.
	// +kubebuilder:validation:Format=duration
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// ResponseUnMarshallMode strict refuses unknown and duplicate keys. The default is loose for v1 and strict for v2.
	// +kubebuilder:validation:Enum=loose;strict
	ResponseUnMarshallMode string `json:"responseUnMarshallMode,omitempty"`
	// Etag lets the hook answer 304 in place of repeating itself.
	// +optional
	Etag Etag `json:"etag,omitzero"`
}

// ServiceReference names a Service.
type ServiceReference struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Port is 80 unless set.
	Port int32 `json:"port,omitempty"`
	// Protocol is http unless set.
	Protocol string `json:"protocol,omitempty"`
}

// Etag configures the cache of answers.
type Etag struct {
	Enabled bool `json:"enabled,omitempty"`
	// CacheTimeoutSeconds is how long an answer is kept. Without it, as long as its parent.
	CacheTimeoutSeconds int32 `json:"cacheTimeoutSeconds,omitempty"`
	// CacheCleanupSeconds is accepted and not needed.
	CacheCleanupSeconds int32 `json:"cacheCleanupSeconds,omitempty"`
}

// EndpointConfig contains the connection settings for one host.
type EndpointConfig struct {
	Connection `json:",inline"`
	// Host is HOST or HOST:PORT.
	Host string `json:"host"`
}

// Connection contains TLS settings and credentials.
type Connection struct {
	// CABundle replaces the system's roots.
	CABundle *CABundle `json:"caBundle,omitempty"`
	// ClientTLS is a certificate to present.
	ClientTLS *ClientTLS `json:"clientTLS,omitempty"`
	// Authorization is a token to send. It excludes basicAuth.
	Authorization *Authorization `json:"authorization,omitempty"`
	// BasicAuth is a user name and password to send.
	BasicAuth *BasicAuth `json:"basicAuth,omitempty"`
}

// Reference names a Secret or a ConfigMap.
type Reference struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// CABundle gives PEM certificates in exactly one of three ways.
type CABundle struct {
	Inline       string       `json:"inline,omitempty"`
	SecretRef    *CAReference `json:"secretRef,omitempty"`
	ConfigMapRef *CAReference `json:"configMapRef,omitempty"`
}

// CAReference names the key that contains a CA bundle.
type CAReference struct {
	Reference `json:",inline"`
	// +kubebuilder:default=ca.crt
	Key string `json:"key,omitempty"`
}

// ClientTLS names a certificate and its key.
type ClientTLS struct {
	SecretRef Reference `json:"secretRef"`
	// +kubebuilder:default=tls.crt
	CertKey string `json:"certKey,omitempty"`
	// +kubebuilder:default=tls.key
	PrivateKeyKey string `json:"privateKeyKey,omitempty"`
}

// Authorization names a token.
type Authorization struct {
	// Type is the scheme of the Authorization header. It cannot be Basic.
	// +kubebuilder:default=Bearer
	Type      string       `json:"type,omitempty"`
	SecretRef KeyReference `json:"secretRef"`
}

// KeyReference names one key of a Secret.
type KeyReference struct {
	Reference `json:",inline"`
	Key       string `json:"key"`
}

// BasicAuth names a user name and a password.
type BasicAuth struct {
	SecretRef Reference `json:"secretRef"`
	// +kubebuilder:default=username
	UsernameKey string `json:"usernameKey,omitempty"`
	// +kubebuilder:default=password
	PasswordKey string `json:"passwordKey,omitempty"`
}
