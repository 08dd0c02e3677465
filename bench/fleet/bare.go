package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fairlead-io/fairlead/internal/platform/child"
	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
)

// serveBare holds long polls until it is told to answer them. It has no authentication, no JSON and no state to speak of.
func serveBare(address, keyPair string) error {
	var news atomic.Pointer[chan struct{}]
	var waiting atomic.Int64
	news.Store(new(make(chan struct{})))
	mux := http.NewServeMux()
	mux.HandleFunc("/poll", func(w http.ResponseWriter, r *http.Request) {
		next := *news.Load()
		waiting.Add(1)
		defer waiting.Add(-1)
		select {
		case <-next:
			_, _ = io.WriteString(w, "news")
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("/waiting", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, waiting.Load()) })
	mux.HandleFunc("/answer", func(http.ResponseWriter, *http.Request) { close(*news.Swap(new(make(chan struct{})))) })
	return http.ListenAndServeTLS(address, keyPair, keyPair, mux)
}

// bareFanOut returns the median time for a bare server to answer n long polls, and its peak memory. As agents do, each
// client has a TLS connection of its own and polls again at once.
func bareFanOut(ctx context.Context, site *fleetsim.Site, n int) (time.Duration, int64, error) {
	address, err := fleetsim.FreeAddress("127.0.0.1")
	self, unknown := os.Executable()
	if err = errors.Join(err, unknown); err != nil {
		return 0, 0, err
	}
	server, err := child.Start(exec.Command(self, "-serve-bare", address+","+site.KeyPair))
	if err != nil {
		return 0, 0, err
	}
	var clients sync.WaitGroup
	defer clients.Wait()
	defer server.Kill()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	url, answered := "https://"+address, make(chan struct{}, n)
	allWait := func(want int) error {
		return fleetsim.Await(ctx, func() error {
			got, err := site.Get(url + "/waiting")
			if err == nil && string(got) != strconv.Itoa(want) {
				return fmt.Errorf("%s of %d polls wait at the bare server", got, want)
			}
			return err
		})
	}
	for i := range n {
		if i%500 == 0 {
			if err := allWait(i); err != nil {
				return 0, 0, err
			}
		}
		clients.Go(func() {
			for transport := site.Transport(); ctx.Err() == nil; {
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url+"/poll", nil) // the URL is sound
				if resp, err := transport.RoundTrip(req); err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					_ = resp.Body.Close()
					answered <- struct{}{}
				}
			}
		})
	}
	var times []time.Duration
	for range *rounds {
		if err := allWait(n); err != nil {
			return 0, 0, err
		}
		settle(ctx, time.Second)
		began := time.Now()
		if _, err := site.Get(url + "/answer"); err != nil {
			return 0, 0, err
		}
		if err := collect(ctx, answered, n); err != nil {
			return 0, 0, err
		}
		times = append(times, time.Since(began))
	}
	return median(times), fleetsim.UsageOf(server.PID()).Peak, nil
}

func collect(ctx context.Context, arrivals <-chan struct{}, n int) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for i := range n {
		select {
		case <-arrivals:
		case <-ctx.Done():
			return fmt.Errorf("only %d of %d clients were reached: %w", i, n, ctx.Err())
		}
	}
	return nil
}
