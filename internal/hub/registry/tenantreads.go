package registry

import (
	"context"
	"errors"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
)

// tenantReads lets concurrent calls share live reads of a Tenant. A call never joins a read that is already under
// way, so it sees every write that came before it, as it would with a read of its own.
type tenantReads struct {
	kube *guard.Client
	mu   sync.Mutex
	// next has a key while that Tenant is being read. Its value is the read that follows, if a call waits for one.
	next map[string]*tenantRead
}

type tenantRead struct {
	done   chan struct{}
	tenant *v1alpha1.Tenant
	err    error
}

func (r *tenantReads) read(ctx context.Context, name string) (*v1alpha1.Tenant, error) {
	r.mu.Lock()
	read, busy := r.next[name]
	if read == nil {
		read = &tenantRead{done: make(chan struct{})}
		r.next[name] = read
	}
	r.mu.Unlock()
	if !busy {
		go r.serve(context.WithoutCancel(ctx), name) // the client has a timeout of its own
	}
	select {
	case <-read.done:
		return read.tenant, read.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *tenantReads) serve(ctx context.Context, name string) {
	for {
		r.mu.Lock()
		read := r.next[name]
		if r.next[name] = nil; read == nil {
			delete(r.next, name)
			r.mu.Unlock()
			return
		}
		r.mu.Unlock()
		read.tenant = &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}}
		read.err = r.kube.Refresh(ctx, read.tenant)
		close(read.done)
	}
}

// livingTenant reads a Tenant live, and returns nil if it is missing or being deleted. The object is shared.
func (c *call) livingTenant(name string) (*v1alpha1.Tenant, error) {
	if checkID(name) == nil {
		tenant, err := c.tenantReads.read(c.ctx, name)
		if err != nil && !errors.Is(err, guard.ErrGone) {
			return nil, err
		}
		if err == nil && tenant.DeletionTimestamp == nil {
			return tenant, nil
		}
	}
	return nil, nil
}
