package kubetest

import (
	"errors"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

// Client returns an administrator's client with no guards, for playing users and rivals.
func Client(t testing.TB, cp *localkube.ControlPlane) client.WithWatch {
	t.Helper()
	c, err := client.NewWithWatch(cp.Config(), client.Options{Scheme: scheme.All})
	Must(t, err)
	return c
}

// Object parses one YAML manifest.
func Object(t testing.TB, manifest string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	Must(t, yaml.Unmarshal([]byte(manifest), obj))
	return obj
}

// Token returns the token of a new ServiceAccount that has these rights across the cluster, once they are in force.
func Token(t testing.TB, c client.Client, rules ...rbacv1.PolicyRule) string {
	t.Helper()
	name := metav1.ObjectMeta{Name: Name("account")}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name.Name}}
	Must(t, c.Create(t.Context(), account))
	Must(t, c.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: name, Rules: append(rules,
		rbacv1.PolicyRule{Verbs: []string{"get"}, NonResourceURLs: []string{"/" + name.Name}})}))
	Must(t, c.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: name.Name}},
	}))
	Eventually(t, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:                  "system:serviceaccount:default:" + name.Name,
			NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/" + name.Name},
		}}
		if err := c.Create(t.Context(), review); err != nil || review.Status.Allowed {
			return err
		}
		return errors.New("the role is not in force")
	})
	request := &authenticationv1.TokenRequest{}
	Must(t, c.SubResource("token").Create(t.Context(), account, request))
	return request.Status.Token
}
