package link

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/fairlead-io/fairlead/internal/serve"
)

const (
	// MaxContentBytes bounds one source's content, and any other reply.
	MaxContentBytes = 32 << 20

	requestTimeout = PollTimeout + 15*time.Second
)

// Client is an agent's side of the link. A refusal comes back as a *serve.Refusal.
type Client struct {
	Hub         string
	Transport   http.RoundTripper
	Credentials Credentials
}

// Enrol spends an install token on the client's key.
func (c *Client) Enrol(ctx context.Context, token string) error {
	return c.call(ctx, enrolPath, Enrolment{Token: token, Agent: c.Credentials.Identity()}, &struct{}{})
}

// Poll waits for news.
func (c *Client) Poll(ctx context.Context, poll Poll) (reply PollReply, err error) {
	err = c.call(ctx, pollPath, poll, &reply)
	return reply, err
}

// Confirm asks whether a withdrawal may go ahead.
func (c *Client) Confirm(ctx context.Context, question Confirmation) (verdict Verdict, err error) {
	err = c.call(ctx, confirmPath, question, &verdict)
	return verdict, err
}

// Report sends the agent's state.
func (c *Client) Report(ctx context.Context, report Report) error {
	return c.call(ctx, reportPath, report, &struct{}{})
}

// Content fetches what an index entry names, and checks it against the digest.
func (c *Client) Content(ctx context.Context, digest string) ([]byte, error) {
	content, err := c.do(ctx, http.MethodGet, contentPath+digest, nil)
	if err == nil && Digest(content) != digest {
		return nil, fmt.Errorf("content %s arrived damaged", digest)
	}
	return content, err
}

func (c *Client) call(ctx context.Context, path string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	if body, err = c.do(ctx, http.MethodPost, path, body); err != nil {
		return err
	}
	if err := json.Unmarshal(body, out); err != nil {
		return fmt.Errorf("%s did not answer as a Fairlead hub would: %w", c.Hub, err)
	}
	return nil
}

func (c *Client) do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	token, err := c.Credentials.sign(time.Now())
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, c.Hub+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.Transport.RoundTrip(req) // no redirects: the tokens are for this hub alone
	if err != nil {
		return nil, fmt.Errorf("reach the hub at %s: %w", c.Hub, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, serve.ReadRefusal(resp)
	}
	return io.ReadAll(http.MaxBytesReader(nil, resp.Body, MaxContentBytes))
}
