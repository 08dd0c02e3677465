// This controller asks a web hook to make a bucket for each ConfigMap, notes its address, and puts that in a Secret.
package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/examples/racy/operator"
)

func main() { operator.Run(sync, &corev1.ConfigMap{}, &corev1.Secret{}) }

func sync(ctx context.Context, c operator.Client, name string) error {
	var parent corev1.ConfigMap
	// FIX: read live before anything that cannot be taken back.
	if err := c.Live.Get(ctx, operator.In(name), &parent); err != nil {
		return client.IgnoreNotFound(err)
	}
	if parent.Data["bucket"] == "" {
		bucket, err := makeBucket(name)
		if err != nil {
			return err
		}
		parent.Data = map[string]string{"bucket": bucket}
		if err := c.Update(ctx, &parent); err != nil {
			return err
		}
	}
	child := corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "out", Name: name}, StringData: parent.Data}
	if c.Get(ctx, operator.Out(name), &corev1.Secret{}) == nil {
		return nil
	}
	return client.IgnoreAlreadyExists(c.Create(ctx, &child))
}

func makeBucket(name string) (string, error) {
	resp, err := http.Post(os.Getenv("HOOK")+"/buckets", "text/plain", strings.NewReader(name))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	address, err := io.ReadAll(resp.Body)
	return string(address), err
}
