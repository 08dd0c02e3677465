package guard

import (
	"context"
	"strings"
	"time"

	coordination "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"
)

// contactKey holds "HOLDER CONTACT". It names the holder since one without a Contact leaves the annotation as it is.
const contactKey = "fairlead.io/contact.v1"

// overdue is how long a holder may go without renewing before it is no longer worth contacting.
const overdue = 4 * time.Second

// contactLeases carries a Lease's Contact in the very writes and reads of the election, so the two never disagree.
type contactLeases struct {
	coordinationv1.LeaseInterface
	lease    Lease
	identity string
	// version is the one last seen, and seen is since when. The holder's own clock may be wrong.
	version string
	seen    time.Time
}

func (c *contactLeases) Leases(string) coordinationv1.LeaseInterface { return c }

func (c *contactLeases) Get(ctx context.Context, name string, opts metav1.GetOptions) (*coordination.Lease, error) {
	return c.observe(c.LeaseInterface.Get(ctx, name, opts))
}

func (c *contactLeases) Create(ctx context.Context, lease *coordination.Lease, opts metav1.CreateOptions) (*coordination.Lease, error) {
	return c.observe(c.LeaseInterface.Create(ctx, c.signed(lease), opts))
}

func (c *contactLeases) Update(ctx context.Context, lease *coordination.Lease, opts metav1.UpdateOptions) (*coordination.Lease, error) {
	return c.observe(c.LeaseInterface.Update(ctx, c.signed(lease), opts))
}

func (c *contactLeases) signed(lease *coordination.Lease) *coordination.Lease {
	if c.lease.Contact != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, contactKey, c.identity+" "+c.lease.Contact)
	}
	return lease
}

func (c *contactLeases) observe(lease *coordination.Lease, err error) (*coordination.Lease, error) {
	if err == nil && c.lease.OnContact != nil {
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		contact, signed := strings.CutPrefix(lease.Annotations[contactKey], holder+" ")
		if lease.ResourceVersion != c.version {
			c.version, c.seen = lease.ResourceVersion, time.Now()
		}
		if !signed || holder == c.identity || time.Since(c.seen) > overdue {
			contact = ""
		}
		c.lease.OnContact(contact)
	}
	return lease, err
}
