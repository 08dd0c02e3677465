// Command jobs is what the scenario runs-once needs around Fairlead. It serves the chart beside this file, completes
// each Job at once, and deletes a finished one whose ttlSecondsAfterFinished is 0.
package main

import (
	"context"
	"embed"
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/chartrepo"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/pretend"
)

//go:embed all:chart
var files embed.FS

func main() {
	listen := flag.String("listen", "127.0.0.1:0", "address of the chart's repository")
	flag.Parse()
	log.Fatal(run(context.Background(), *listen))
}

func run(ctx context.Context, listen string) error {
	repository, err := chartrepo.Handler(files, "chart")
	if err != nil {
		return err
	}
	config, err := kube.LoadConfig(os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	c, err := guard.New(config, scheme.All, "jobs")
	if err != nil {
		return err
	}
	kubelet := pretend.Kubelet{Refused: func(err error) { log.Fatal(err) }}
	go func() { log.Fatal(kubelet.Run(ctx, config)) }()
	go deleteExpired(ctx, c)
	return (&http.Server{Addr: listen, Handler: repository, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}

func deleteExpired(ctx context.Context, c *guard.Client) {
	seen := func(obj any) {
		if job := obj.(*batchv1.Job); expired(job) {
			if err := c.Delete(ctx, job.DeepCopy()); err != nil {
				log.Fatal(err)
			}
		}
	}
	informer := kube.NewInformer(c, &batchv1.Job{}, &batchv1.JobList{})
	// Adding a handler fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: seen, UpdateFunc: func(_, after any) { seen(after) }})
	informer.RunWithContext(ctx)
}

func expired(job *batchv1.Job) bool {
	return job.Status.CompletionTime != nil && job.DeletionTimestamp == nil && ptr.Equal(job.Spec.TTLSecondsAfterFinished, new(int32(0)))
}
