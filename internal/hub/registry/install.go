package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

const agentName = link.AgentName

// agentMinReadySeconds keeps an agent that crashes at its start from replacing one that works. A readiness probe cannot
// do that, since a new agent stands by until the old one has gone.
const agentMinReadySeconds = 10

// admitInstall returns the cluster that a token was once issued for, within that cluster's limit. A guess costs no
// read, and is charged to nobody.
func (r *Registry) admitInstall(ctx context.Context, token string) (name string, done func(), err error) {
	if name, err = r.tokens.clusterOf(token); err == nil {
		done, err = r.installs.Enter(ctx, name, 1)
	}
	return name, done, err
}

func getInstallDocument(c *call, token string) (reply, error) {
	name, done, err := c.admitInstall(c.ctx, token)
	if err != nil {
		return reply{}, err
	}
	defer done()
	cluster, err := clusters.read(c, name)
	if httperr.Refused(err, http.StatusNotFound) {
		return reply{}, errDeadToken
	}
	if err == nil {
		err = c.tokens.check(token, cluster)
	}
	return ok(c.installDocument(c.hubURL(), name, token), err)
}

// InstallDocument returns the manifests for a cluster that the hub installs by itself. It renews a token that has
// expired unused, but not one that was spent or revoked.
func (r *Registry) InstallDocument(ctx context.Context, hubURL string, cluster *v1alpha1.Cluster) ([]any, error) {
	err := r.Kube.Mutate(ctx, cluster, func() error {
		if cluster.Inert() || spent(cluster) {
			return errors.New("the cluster has no install token")
		}
		if !r.tokens.open(cluster) {
			cluster.Spec.Enrolment = r.tokens.reissued(cluster, rand.Text())
		}
		return nil
	})
	return r.installDocument(hubURL, cluster.Name, r.tokens.issue(cluster)).Items, err
}

func (r *Registry) installDocument(hubURL, cluster, token string) restapi.InstallDocument {
	settings := map[string][]byte{
		link.SettingFormat: []byte(link.SettingsFormat), link.SettingHub: []byte(hubURL),
		link.SettingCluster: []byte(cluster), link.SettingToken: []byte(token), link.SettingCA: append([]byte{}, r.AgentCA...),
	}
	labels := map[string]string{"app.kubernetes.io/name": agentName, "app.kubernetes.io/part-of": "fairlead"}
	const port = 8081
	// As patient as the hub's: on a busy node, the agent's small share of the CPU makes it slow to answer.
	liveness := core.Probe().WithHTTPGet(core.HTTPGetAction().WithPath("/healthz").WithPort(intstr.FromInt32(port))).
		WithTimeoutSeconds(5).WithFailureThreshold(6)
	container := core.Container().WithName("agent").WithImage(r.AgentImage).
		WithArgs("agent", "--log-format=json", "--listen=:8081").
		WithPorts(core.ContainerPort().WithName("metrics").WithContainerPort(port)).
		WithLivenessProbe(liveness).WithTerminationMessagePolicy(corev1.TerminationMessageFallbackToLogsOnError).
		WithResources(core.ResourceRequirements().WithRequests(corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("96Mi"),
		})).
		WithSecurityContext(core.SecurityContext().WithAllowPrivilegeEscalation(false).WithReadOnlyRootFilesystem(true).
			WithCapabilities(core.Capabilities().WithDrop("ALL")))
	pod := core.PodSpec().WithServiceAccountName(agentName).WithContainers(container).
		WithNodeSelector(map[string]string{corev1.LabelOSStable: "linux"}).
		WithSecurityContext(core.PodSecurityContext().WithRunAsNonRoot(true).
			WithSeccompProfile(core.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault)))
	return restapi.InstallDocument{APIVersion: "v1", Kind: "List", Items: []any{
		core.Namespace(link.AgentNamespace).WithLabels(labels).WithLabels(map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}),
		core.ServiceAccount(agentName, link.AgentNamespace).WithLabels(labels),
		rbac.ClusterRole(agentName).WithLabels(labels).WithRules(
			rbac.PolicyRule().WithAPIGroups("*").WithResources("*").WithVerbs("*"),
			rbac.PolicyRule().WithNonResourceURLs("*").WithVerbs("*")), // or it could not deliver roles that grant these
		rbac.ClusterRoleBinding(agentName).WithLabels(labels).
			WithRoleRef(rbac.RoleRef().WithAPIGroup("rbac.authorization.k8s.io").WithKind("ClusterRole").WithName(agentName)).
			WithSubjects(rbac.Subject().WithKind("ServiceAccount").WithNamespace(link.AgentNamespace).WithName(agentName)),
		core.Secret(link.SettingsSecret, link.AgentNamespace).WithLabels(labels).WithData(settings),
		apps.Deployment(agentName, link.AgentNamespace).WithLabels(labels).WithSpec(apps.DeploymentSpec().WithReplicas(1).
			WithMinReadySeconds(agentMinReadySeconds).
			WithSelector(meta.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(core.PodTemplateSpec().WithLabels(labels).WithSpec(pod))),
	}}
}
