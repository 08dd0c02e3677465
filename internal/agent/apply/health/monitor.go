package health

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/healthcheck"
)

const (
	// minPause and maxPause bound the time between two looks at an unhealthy object. A rollout that ends within
	// minPause costs no read.
	minPause = 2 * time.Second
	maxPause = 30 * time.Second
	// searchesPerSecond and searchBurst bound one owner's searches for causes, however many of its workloads are stuck.
	searchesPerSecond = 2
	searchBurst       = 10
	// historyLife is how long an object that nobody asks about is remembered.
	historyLife = time.Hour
)

// Subject is what a watch keeps of an object.
type Subject struct {
	Kind            schema.GroupVersionKind
	Key             client.ObjectKey
	UID             types.UID
	ResourceVersion string
	Generation      int64
	// Result is what Of made of it.
	Result Result
}

// Monitor judges one owner's objects, and remembers what it had to read for that. It reads nothing for an object that
// is healthy and unchanged. The zero value is ready, and it is safe for concurrent use on different objects.
type Monitor struct {
	mu        sync.Mutex
	specs     []v1alpha1.HealthCheck
	checks    map[schema.GroupKind]*healthcheck.Check
	histories map[types.UID]*history
	swept     time.Time
	searches  *rate.Limiter
}

// history is what is known of one generation of an object.
type history struct {
	generation int64
	// used is under the Monitor's lock.
	used time.Time
	// unhealthySince is zero while the object is healthy.
	unhealthySince time.Time

	// verdict came from reading the object at judgedVersion, and from judgedBy unless that is nil. It stands until
	// expires, or for good if that is zero.
	verdict       Result
	judgedVersion string
	judgedBy      *healthcheck.Check
	expires       time.Time

	// cause was last searched for at searched, when the object's own result was searchedFor.
	cause       string
	searched    time.Time
	searchedFor Result
}

// Judge returns an object's health under the owner's checks. If that may change with no change to the object, it also
// says within what time to ask again.
func (m *Monitor) Judge(ctx context.Context, reader client.Reader, checks []v1alpha1.HealthCheck, s Subject) (Result, time.Duration) {
	kind := s.Kind.GroupKind()
	check := m.checkFor(checks, kind)
	needsVerdict := check != nil || s.Result == unbound
	needsCause := hasPods(kind) && s.Result != healthy
	if !needsVerdict && !needsCause {
		m.forget(s.UID)
		return s.Result, 0
	}

	h, result := m.historyOf(s), s.Result
	if h.unhealthySince.IsZero() {
		h.unhealthySince = time.Now()
	}
	var again time.Duration
	if needsVerdict {
		result, again = h.judge(ctx, reader, check, s)
	}
	if result == healthy {
		h.unhealthySince, h.cause, h.searched = time.Time{}, "", time.Time{}
	} else if again == 0 && needsExplaining(kind, result) {
		return h.explain(ctx, reader, m.searches, s, result)
	}
	return result, again
}

func (m *Monitor) checkFor(specs []v1alpha1.HealthCheck, kind schema.GroupKind) *healthcheck.Check {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.specs, specs) {
		m.specs = slices.Clone(specs)
		m.checks, _ = healthcheck.Compile(specs) // each check keeps its own error
	}
	return m.checks[kind]
}

func (m *Monitor) historyOf(s Subject) *history {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.histories == nil {
		m.histories, m.searches = map[types.UID]*history{}, rate.NewLimiter(searchesPerSecond, searchBurst)
	}
	h := m.histories[s.UID]
	// Nobody says when an object is gone, so each new one clears out the old.
	if h == nil && time.Since(m.swept) > historyLife {
		maps.DeleteFunc(m.histories, func(_ types.UID, old *history) bool { return time.Since(old.used) > historyLife })
		m.swept = time.Now()
	}
	if h == nil || h.generation != s.Generation {
		h = &history{generation: s.Generation}
		m.histories[s.UID] = h
	}
	h.used = time.Now()
	return h
}

func (m *Monitor) forget(uid types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.histories, uid)
}

// pauseAt is how long a look at that moment lasts. It grows with the time that the object has been unhealthy.
func (h *history) pauseAt(moment time.Time) time.Duration {
	return min(max(moment.Sub(h.unhealthySince)/4, minPause), maxPause)
}

// judge gives the verdict on an object that has a check, or on an unbound claim. Watches keep too little for either.
func (h *history) judge(ctx context.Context, reader client.Reader, check *healthcheck.Check, s Subject) (Result, time.Duration) {
	if h.judgedVersion == s.ResourceVersion && h.judgedBy == check {
		if h.expires.IsZero() {
			return h.verdict, 0
		}
		if left := time.Until(h.expires); left > 0 {
			return h.verdict, left
		}
	}
	obj, err := read(ctx, reader, s)
	switch {
	case err != nil:
		h.verdict = progressing(err.Error())
	case check != nil:
		h.verdict, err = byCheck(ctx, check, obj)
	default:
		h.verdict, err = unboundClaimHealth(ctx, reader, obj)
	}
	h.judgedVersion, h.judgedBy, h.expires = s.ResourceVersion, check, time.Time{}
	awaitsClass := check == nil && h.verdict != healthy // a StorageClass can appear with no change to the claim
	if err == nil && !awaitsClass {
		return h.verdict, 0
	}
	pause := h.pauseAt(time.Now())
	h.expires = time.Now().Add(pause)
	return h.verdict, pause
}

// needsExplaining reports whether pods or Events may add something to an unhealthy result.
func needsExplaining(kind schema.GroupKind, result Result) bool {
	saysItAll := slices.Contains([]Result{deleting, paused, suspended}, result)
	failedPod := kind == podKind && result.State == Failed
	return hasPods(kind) && !saysItAll && !failedPod
}

// explain adds the cause to a workload's result, and searches for it again when that is due.
func (h *history) explain(
	ctx context.Context, reader client.Reader, searches *rate.Limiter, s Subject, result Result,
) (Result, time.Duration) {
	again := time.Until(h.nextSearch(result))
	// A Job stays failed, and its pods may be cleared away.
	final := func() bool { return s.Kind.GroupKind() == jobKind && result.State == Failed && h.searchedFor == result }
	if again <= 0 && !final() {
		again = h.pauseAt(time.Now())
		if searches.Allow() {
			h.search(ctx, reader, s, result)
		}
	}
	if final() {
		again = 0
	}
	switch {
	case h.cause == "":
	case result.State == Failed:
		result.Message += ": " + h.cause
	default:
		result.Message, result.Stuck = h.cause, true
	}
	return result, again
}

func (h *history) nextSearch(result Result) time.Time {
	switch {
	case result.State == Failed && h.searchedFor != result:
		return time.Time{} // a failure may halt a rollout, so its first report has the cause
	case h.searched.IsZero():
		return h.unhealthySince.Add(minPause)
	case h.searchedFor != result:
		return h.searched.Add(minPause)
	}
	return h.searched.Add(h.pauseAt(h.searched))
}

// search keeps the last cause if a read fails, so that a bad connection does not change the message.
func (h *history) search(ctx context.Context, reader client.Reader, s Subject, result Result) {
	h.searched = time.Now()
	obj, err := read(ctx, reader, s)
	if err != nil {
		return
	}
	if cause, err := findCause(ctx, reader, obj); err == nil {
		h.cause, h.searchedFor = cause, result
	}
}

func read(ctx context.Context, reader client.Reader, s Subject) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, causeTimeout)
	defer cancel()
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(s.Kind)
	if err := reader.Get(ctx, s.Key, obj); err != nil {
		return nil, fmt.Errorf("it cannot be read: %w", err)
	}
	if obj.GetUID() != s.UID {
		return nil, fmt.Errorf("another %s has taken its name", s.Kind.Kind)
	}
	return obj, nil
}
