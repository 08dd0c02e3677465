package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
)

// certify makes the Secret without which the web hook's pod cannot start. It keeps one that is there.
func certify(ctx context.Context, cluster kubernetes.Interface) error {
	namespace := os.Getenv("NAMESPACE")
	chain, key, err := cert.GenerateSelfSignedCertKey(name+"."+namespace+".svc", nil, nil)
	if err != nil {
		return err
	}
	_, err = cluster.CoreV1().Secrets(namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name + "-tls"},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// callTest tells the test that this hook runs. The test counts the calls, and by its answer delays or fails the hook.
func callTest(hook string) error {
	// So long a log that only its end fits into a status.
	for step := 1; step <= 1000; step++ {
		log.Printf("step %d of 1000", step)
	}
	resp, err := http.PostForm(os.Getenv("TEST_URL"), url.Values{"hook": {hook}, "version": {os.Getenv("VERSION")}})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s gave up: %s", hook, answer)
	}
	return err
}
