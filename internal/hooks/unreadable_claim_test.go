package hooks_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

type sender = func() (*http.Response, error)

func TestAClaimThatCannotBeReadHoldsUpOnlyItsHolders(t *testing.T) {
	fails := func(req *http.Request, _ sender) (*http.Response, error) {
		return serverError(req, "storage is corrupt")
	}
	garbled := func(req *http.Request, _ sender) (*http.Response, error) {
		reply, err := serverError(req, "")
		reply.StatusCode, reply.Body = http.StatusOK, http.NoBody
		return reply, err
	}
	for name, c := range map[string]struct {
		// write is the request whose reply is lost, after which read answers for the Claim. With no read, it hangs.
		write string
		read  func(*http.Request, sender) (*http.Response, error)
	}{
		"after a create": {http.MethodPost, fails},
		"after a join":   {http.MethodPut, fails},
		"after a delete": {http.MethodDelete, fails},
		"garbled":        {http.MethodPost, garbled},
		"hanging":        {http.MethodPost, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.claiming("shared")
			bystander, _ := s.holder("bystander", "other")
			var first *object
			if c.write != http.MethodPost {
				first, _ = s.holder("first", "k")
			}
			mended := make(chan struct{})
			mend := sync.OnceFunc(func() { close(mended) })
			defer mend()
			var reads atomic.Int32
			s.wire.Once(c.write, "/claims", func(req *http.Request, send sender) (*http.Response, error) {
				s.wire.Set(func(req *http.Request, send sender) (*http.Response, error) {
					select {
					case <-mended:
						return send()
					default:
					}
					if !strings.HasSuffix(req.URL.Path, "/claims/"+s.claimRef("k").GetName()) {
						return send()
					}
					if reads.Add(1); c.read != nil {
						return c.read(req, send)
					}
					select {
					case <-mended:
					case <-req.Context().Done():
					}
					return send()
				})
				return kubetest.LoseReply(req, send)
			})
			unlucky := first
			if c.write == http.MethodDelete {
				s.remove(first)
			} else {
				unlucky = s.widget("unlucky", "key: k")
			}
			s.await("a read of the Claim", func() bool { return reads.Load() > 0 })

			s.holder("newcomer", "new")
			s.remove(bystander)
			s.awaitGone(bystander)
			if c.write == http.MethodDelete {
				mend()
				s.awaitGone(unlucky)
				return
			}
			s.equal("calls while the Claim is in doubt", len(s.calls(about(unlucky))), 0)
			mend()
			s.equal("the id", s.awaitCalls(1, about(unlucky))[0].Claim.ID, field(s.live(s.claimRef("k")), "spec.id"))
		})
	}
}

// rewriteReplies replaces a text in all that the server sends about Claims, watches included.
func rewriteReplies(from, to string) kubetest.Fault {
	return func(_ *http.Request, send sender) (*http.Response, error) {
		reply, err := send()
		if err != nil || !strings.Contains(reply.Request.URL.Path, "/claims") {
			return reply, err
		}
		body, lines := reply.Body, bufio.NewReader(reply.Body)
		r, w := io.Pipe()
		go func() {
			defer body.Close()
			for {
				line, readErr := lines.ReadString('\n')
				if _, err := io.WriteString(w, strings.ReplaceAll(line, from, to)); err != nil || readErr != nil {
					w.CloseWithError(readErr)
					return
				}
			}
		}()
		reply.Body = r
		return reply, nil
	}
}

func TestAClaimThatDoesNotDecodeIsLeftAsItIs(t *testing.T) {
	s := newStage(t)
	// The schema refuses this time today, so the wire puts it where an earlier schema let it be stored.
	const sound, spoilt = `"restoredAt":"2026-01-01T00:00:00Z"`, `"restoredAt":"2026-01-01t00:00:00z"`
	stored := s.create(fmt.Sprintf("{apiVersion: fairlead.io/v1alpha1, kind: Claim, metadata: {name: %s}, "+
		"spec: {key: $NAME/k, id: x, mode: shared, holders: [], restoredAt: '2026-01-01T00:00:00Z'}}", s.claimRef("k").GetName()))
	s.wire.Set(rewriteReplies(sound, spoilt))
	s.claiming("shared")
	unlucky := s.widget("unlucky", "key: k")
	s.awaitEvent(unlucky, "SyncError", stored.GetName(), "cannot be read", "kubectl")
	s.holder("bystander", "other")
	s.equal("the Claim's version", s.live(stored).GetResourceVersion(), stored.GetResourceVersion())

	s.patch(stored, "spec: {restoredAt: null}")
	s.equal("the id", s.awaitCalls(1, about(unlucky))[0].Claim.ID, "x")
}
