// Package operator is the start-up code that the example controllers share. It is plain controller-runtime, and knows
// nothing of the explorer.
package operator

import (
	"context"
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Client reads from the cache and writes to the server. Live reads from the server.
type Client struct {
	client.Client
	Live client.Reader
}

// Run calls sync with the name of each watched object that changes in the namespaces "in" and "out", and again after
// an error.
func Run(sync func(ctx context.Context, c Client, name string) error, watched ...client.Object) {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: metrics.Options{BindAddress: "0"}})
	if err != nil {
		log.Fatal(err)
	}
	controller := ctrl.NewControllerManagedBy(manager).Named("example")
	for _, kind := range watched {
		controller.Watches(kind, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []ctrl.Request {
			if o.GetNamespace() != "in" && o.GetNamespace() != "out" {
				return nil
			}
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: o.GetName()}}}
		}))
	}
	err = controller.Complete(reconcile.Func(func(ctx context.Context, r ctrl.Request) (ctrl.Result, error) {
		return ctrl.Result{}, sync(ctx, Client{manager.GetClient(), manager.GetAPIReader()}, r.Name)
	}))
	if err == nil {
		err = manager.Start(ctrl.SetupSignalHandler())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// In names an object that users write.
func In(name string) client.ObjectKey { return client.ObjectKey{Namespace: "in", Name: name} }

// Out names an object that a controller writes.
func Out(name string) client.ObjectKey { return client.ObjectKey{Namespace: "out", Name: name} }
