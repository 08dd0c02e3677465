package health

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Kubernetes gives some causes only as text. These functions take out of it what differs from one pod, moment or
// cluster to the next. Text that they do not recognise passes through.

// maxQuote is how many bytes of one such text a message takes.
const maxQuote = 600

var (
	// generated matches UIDs, the ids of containers, IPv4 addresses, and the volume that Kubernetes adds to each pod.
	generated = regexp.MustCompile(
		`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32,}\b|\b\d{1,3}(\.\d{1,3}){3}(:\d+)?\b|kube-api-access-\w{5}`)

	nodeTotal      = regexp.MustCompile(`^0/\d+ nodes are available: `)
	nodeCount      = regexp.MustCompile(`(^|, )\d+ `)
	afterthought   = regexp.MustCompile(`\.? (no new claims to deallocate|preemption:).*`)
	creationPrefix = regexp.MustCompile(`^(Error creating: |.*? in StatefulSet \S+ failed error: )`)
	forbiddenPod   = regexp.MustCompile(`^pods "[^"]*" is forbidden: `)
	namedPod       = regexp.MustCompile(`\b(Pod|pods?) "[^"]*"`)
	quotaUse       = regexp.MustCompile(`, used: \S+, limited: `)
)

// combinedPrefix starts the message of an Event that stands for several.
const combinedPrefix = "(combined from similar events): "

// steady words what the kubelet or the scheduler said about a pod.
func steady(message string, pod *corev1.Pod) string {
	message = strings.TrimPrefix(message, combinedPrefix)
	if pod.GenerateName != "" {
		message = strings.ReplaceAll(message, pod.Name, pod.GenerateName+"*")
	}
	return clip(generated.ReplaceAllString(message, "*"))
}

// schedulerReasons turns "0/3 nodes are available: 1 A, 2 B. preemption: ..." into "A, B".
func schedulerReasons(message string) string {
	message = afterthought.ReplaceAllString(nodeTotal.ReplaceAllString(message, ""), "")
	reasons := nodeCount.Split(strings.TrimSuffix(message, "."), -1)
	reasons = slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
	slices.Sort(reasons)
	return strings.Join(reasons, ", ")
}

// refusal words the error that a controller got when it created a pod.
func refusal(message string) string {
	message = creationPrefix.ReplaceAllString(strings.TrimPrefix(message, combinedPrefix), "")
	message = namedPod.ReplaceAllString(forbiddenPod.ReplaceAllString(message, ""), "$1")
	message = clip(generated.ReplaceAllString(quotaUse.ReplaceAllString(message, ", limited: "), "*"))
	if rest, found := strings.CutPrefix(message, "violates PodSecurity "); found {
		return "its pods are refused by Pod Security: they violate PodSecurity " + rest
	}
	return "its pods are refused: " + message
}

// clip makes one line of bounded length.
func clip(message string) string {
	message = strings.Join(strings.Fields(message), " ")
	if len(message) <= maxQuote {
		return message
	}
	return strings.ToValidUTF8(message[:maxQuote], "") + "..."
}
