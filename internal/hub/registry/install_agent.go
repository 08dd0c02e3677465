package registry

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

const agentName = link.AgentName

// agentMinReadySeconds keeps an agent that crashes at its start from replacing one that works. A readiness probe cannot
// do that, since a new agent stands by until the old one has gone.
const agentMinReadySeconds = 10

func agentDocument(image string, ca []byte, hubURL, cluster, token string) restapi.InstallDocument {
	settings := map[string][]byte{
		link.SettingFormat: []byte(link.SettingsFormat), link.SettingHub: []byte(hubURL),
		link.SettingCluster: []byte(cluster), link.SettingToken: []byte(token), link.SettingCA: append([]byte{}, ca...),
	}
	labels := map[string]string{"app.kubernetes.io/name": agentName, "app.kubernetes.io/part-of": "fairlead"}
	const port = 8081
	// As patient as the hub's: on a busy node, the agent's small share of the CPU makes it slow to answer.
	liveness := core.Probe().WithHTTPGet(core.HTTPGetAction().WithPath("/healthz").WithPort(intstr.FromInt32(port))).
		WithTimeoutSeconds(5).WithFailureThreshold(6)
	container := core.Container().WithName("agent").WithImage(image).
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
		core.Namespace(link.AgentNamespace).WithLabels(labels).
			WithLabels(map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}),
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
