package helmrig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Helm runs a helm command on the chart's release in this cluster, and returns what it printed.
func (c *Cluster) Helm(ctx context.Context, chart *Chart, args ...string) ([]byte, error) {
	return c.rig.helm(ctx, nil, append(args, "--kubeconfig", c.plane.Kubeconfig, "--namespace", chart.Name)...)
}

// HelmUpgrade runs helm upgrade --install, with Helm's defaults. Without --reset-values, empty values would mean the last ones.
func (c *Cluster) HelmUpgrade(ctx context.Context, chart *Chart, values Values) error {
	_, err := c.rig.helm(ctx, values, "upgrade", "--install", chart.Name, chart.archive, "--create-namespace", "--values", "-",
		"--reset-values", "--kubeconfig", c.plane.Kubeconfig, "--namespace", chart.Name)
	return err
}

func (r *Rig) helm(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, r.opts.Patience)
	defer cancel()
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, "helm", args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaints
	// None of the user's settings count. A schema's $ref to a URL ends at our repository, which is no proxy.
	cmd.Env = []string{
		"HOME=" + r.path("home"), "PATH=" + os.Getenv("PATH"), "HTTP_PROXY=" + r.repository.URL, "HTTPS_PROXY=" + r.repository.URL,
	}
	out, err := cmd.Output()
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("helm %s did not end within %s", args[0], r.opts.Patience)
	}
	if err != nil {
		return nil, fmt.Errorf("helm %s: %w: %s", args[0], err, strings.TrimSpace(complaints.String()))
	}
	return out, nil
}
