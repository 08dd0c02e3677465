package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const children = 3

type object = map[string]any

func childOf(parent string, i int) object {
	return object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": object{"name": fmt.Sprint(parent, "-", i)}, "data": object{"of": parent}}
}

// hook mints a reference whenever a parent's status has none.
type hook struct {
	// gate holds all calls but the warm-up's until it is closed.
	gate chan struct{}

	mu            sync.Mutex
	calls, minted map[string]int
	lastCall      time.Time
}

func (h *hook) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var request struct {
		Parent struct {
			Metadata struct{ Name string }
			Status   struct{ Ref string }
		}
	}
	if err := json.NewDecoder(req.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	name, ref := request.Parent.Metadata.Name, request.Parent.Status.Ref
	if name != warmUp {
		select {
		case <-h.gate:
		case <-req.Context().Done():
			return
		}
	}
	h.mu.Lock()
	h.calls[name]++
	h.lastCall = time.Now()
	if ref == "" {
		h.minted[name]++
		ref = fmt.Sprint(name, "/", h.minted[name])
	}
	h.mu.Unlock()
	var list []object
	for i := range children {
		list = append(list, childOf(name, i))
	}
	_ = json.NewEncoder(w).Encode(object{"status": object{"ref": ref}, "children": list})
}

// awaitQuiet returns the time of the last call, once none has come for a while.
func (h *hook) awaitQuiet() time.Time {
	const quiet = 1500 * time.Millisecond
	for {
		h.mu.Lock()
		last := h.lastCall
		h.mu.Unlock()
		if time.Since(last) >= quiet {
			return last
		}
		time.Sleep(time.Until(last.Add(quiet)))
	}
}

func (h *hook) tally(r *result) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.calls, warmUp)
	for name, calls := range h.calls {
		r.calls, r.mostCalls = r.calls+calls, max(r.mostCalls, calls)
		if h.minted[name] > 1 {
			r.seconds++
		}
	}
}
