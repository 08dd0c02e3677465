package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/fairlead-io/fairlead/internal/platform/netguard"
)

// stream is a gitSession over ssh:// or git://. go-git's transports for those cannot keep the host rule or the limits: they
// take no dialer and no context to dial with, and decode a list of refs of any size. Its SSH transport also obeys
// this machine's ssh_config and ALL_PROXY, which only process-wide settings turn off.
type stream struct {
	in  io.Writer
	out io.ReadCloser
	// stderr, if set, ends the session and returns what the server said outside the protocol.
	stderr    func() []byte
	requested bool
}

func (s *stream) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	refs := packp.NewAdvRefs()
	err := refs.Decode(limit(s.out, "the list of refs", maxRefsBytes))
	if err != nil && s.stderr != nil {
		err = fmt.Errorf("%w (the server said %q)", err, s.stderr())
	}
	return refs, err
}

func (s *stream) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	s.requested = true
	var body bytes.Buffer
	if err := errors.Join(request.UploadRequest.Encode(&body), pktline.NewEncoder(&body).EncodeString("done\n")); err != nil {
		return nil, err
	}
	if _, err := body.WriteTo(s.in); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(limit(s.out, "the repository's download", maxPackBytes))
}

func (s *stream) Close() (err error) {
	if !s.requested {
		_, err = s.in.Write(pktline.FlushPkt) // keeps an error out of the server's log
	}
	return err
}

func connectDaemon(ctx context.Context, rule netguard.Rule, u *url.URL) (gitSession, error) {
	if strings.ContainsFunc(u.Path, func(r rune) bool { return r < ' ' }) {
		return nil, errors.New("the URL holds a control character")
	}
	conn, err := dialUntilDone(ctx, rule, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "9418")))
	if err != nil {
		return nil, err
	}
	request := packp.GitProtoRequest{RequestCommand: transport.UploadPackServiceName, Pathname: u.Path, Host: u.Host}
	return &stream{in: conn, out: meter(ctx, conn)}, request.Encode(conn)
}

// dialUntilDone returns a connection that is closed when ctx ends, as that of every fetch does.
func dialUntilDone(ctx context.Context, rule netguard.Rule, hostPort string) (net.Conn, error) {
	conn, err := rule.Dial(ctx, "tcp", hostPort)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}
