package delivery

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// watchGrace is how long a cache may be without its watch before the hub says that it does not deliver.
const watchGrace = 5 * time.Second

// watchedSource is the source of one informer. An informer retries for ever and tells nobody, while its cache ages.
type watchedSource struct {
	source kube.Source
	kind   string

	mu sync.Mutex
	// failure is that of the last request that failed since the last watch was opened, and since is the time of the first.
	failure error
	since   time.Time
}

func (t *term) watch(kind string) *watchedSource {
	w := &watchedSource{source: t.kube, kind: kind}
	t.watches = append(t.watches, w)
	return w
}

func (w *watchedSource) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	err := w.source.List(ctx, list, opts...)
	if err != nil {
		w.note(err)
	}
	return err
}

func (w *watchedSource) Watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	opened, err := w.source.Watch(ctx, list, opts...)
	if reflect.TypeOf(opened) == emptyWatch {
		w.note(errors.New("the connection was reset or timed out"))
	} else {
		w.note(err)
	}
	return opened, err
}

// emptyWatch is what client-go returns, with no error, for a watch that it could not open.
var emptyWatch = reflect.TypeOf(watch.NewEmptyWatch())

func (w *watchedSource) note(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil {
		w.since = time.Now()
	}
	w.failure = err
}

// stale returns an error once changes have not been reaching the cache for a while.
func (w *watchedSource) stale() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil || time.Since(w.since) < watchGrace {
		return nil
	}
	return fmt.Errorf("the hub delivers no changes, since it cannot watch %ss: %w", w.kind, w.failure)
}
