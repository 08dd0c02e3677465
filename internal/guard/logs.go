package guard

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// PodLog reads a container's log. Set a limit in the options.
func (c *Client) PodLog(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) ([]byte, error) {
	core, err := typedcorev1.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	return core.Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
}
