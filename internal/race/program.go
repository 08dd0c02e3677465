package race

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/process"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

const (
	// maxRestarts is how often a program that exits after a fault is started again, as a Pod would be.
	maxRestarts = 3
	// silentStart is how long a program with no ready URL may take to send its first request.
	silentStart = 2 * time.Second
)

// program is a process under test, across its restarts.
type program struct {
	spec   scenario.Program
	trial  *trial
	output process.Output

	crashing atomic.Int32

	mu       sync.Mutex
	current  *life // nil while it is not meant to run
	ending   *life // set while it ends on SIGTERM
	started  bool
	restarts int
}

// life is one process of a program.
type life struct {
	process      *process.Process
	spoke, ready atomic.Bool
}

// life is nil for an actor that is no program.
func (p *program) life() *life {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// running is true also between a crash and the restart.
func (p *program) running() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current != nil || p.crashing.Load() > 0
}

func (p *program) everStarted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.started
}

func (p *program) spoke() {
	if l := p.life(); l != nil {
		l.spoke.Store(true)
	}
}

func (t *trial) pids() (pids []int) {
	for _, p := range t.programs {
		if l := p.life(); l != nil {
			pids = append(pids, l.process.PID())
		}
	}
	return pids
}

// start runs the program unless it is running. It counts as busy until it is ready.
func (p *program) start() error {
	t, self := p.trial, p.trial.as(p.spec.Name, p.spec.Cluster)
	argv, err := self.expand(append([]string{p.spec.Ready}, p.spec.Command...)...)
	if err != nil {
		return p.spec.At.Errorf("%w", err)
	}
	env, err := p.environment(self)
	if err != nil {
		return p.spec.At.Errorf("%w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil || t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	started, err := process.Start(process.Spec{Argv: argv[1:], Dir: t.scenario.Dir, Env: env, Stdout: &p.output, Stderr: &p.output})
	if err != nil {
		return p.spec.At.Field("command").Errorf("%w (it runs in %s)", err, t.scenario.Dir)
	}
	l, done := &life{process: started}, t.busy()
	p.current, p.started = l, true
	go func() {
		defer done()
		p.probe(l, argv[0])
		t.activity.Add(1)
	}()
	go p.supervise(l)
	return nil
}

func (p *program) environment(self actor) ([]string, error) {
	templates := []string{p.spec.Token}
	for name, value := range p.spec.Env {
		templates = append(templates, name+"="+string(value))
	}
	values, err := self.expand(templates...)
	if err != nil {
		return nil, err
	}
	token := values[0]
	if p.spec.ServiceAccount != "" {
		if token, err = self.accountToken(p.spec.ServiceAccount); err != nil {
			return nil, fmt.Errorf("get a token for %s (apply the ServiceAccount in setup): %w", p.spec.ServiceAccount, err)
		}
	}
	if token != "" {
		self.secrets.add(token)
		err = localkube.WriteKubeconfig(self.own("kubeconfig"), self.own("url"), []byte(self.own("ca")), token)
	}
	return append(self.environment(), values[1:]...), err
}

func (a actor) accountToken(account string) (string, error) {
	namespace, name, _ := strings.Cut(account, "/")
	t, err := a.site().cluster.Find("serviceaccounts")
	if err != nil {
		return "", err
	}
	request := &cluster.Object{Object: map[string]any{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}}
	request.SetName(name)
	reply, err := a.site().cluster.Client(t, namespace).Create(a.ctx, request, metav1.CreateOptions{}, "token")
	if err != nil {
		return "", err
	}
	token, _, err := unstructured.NestedString(reply.Object, "status", "token")
	return token, err
}

// probe returns once the process is ready or gone.
func (p *program) probe(l *life, url string) {
	ctx := p.trial.ctx
	for waited := time.Duration(0); p.life() == l && sleep(ctx, tick) == nil; waited += tick {
		ready := l.spoke.Load() || waited >= silentStart
		if url != "" {
			reply, err := call(ctx, http.MethodGet, url, nil, nil)
			ready = err == nil && reply.ok()
		}
		if ready {
			l.ready.Store(true)
			return
		}
	}
}

func (p *program) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.trial.scenario.Settle.Timeout.Duration)
	defer cancel()
	return retry(ctx, func() (bool, error) {
		if l := p.life(); l == nil && (p.spec.Exits == nil || p.running()) || l != nil && !l.ready.Load() {
			return false, fmt.Errorf("%s was not ready; its last output:\n%s", p.spec.Name, p.output.Tail())
		}
		return true, nil
	})
}

// supervise deals with an exit that nobody asked for.
func (p *program) supervise(l *life) {
	t := p.trial
	code := l.process.Wait(context.WithoutCancel(t.ctx))
	if p.life() != l {
		return
	}
	defer t.busy()()
	t.notef(p.spec.Name, "exited with code %d", code)
	t.activity.Add(1)
	last := fmt.Sprintf("exited with code %d; its last output:\n%s", code, p.output.Tail())
	p.mu.Lock()
	p.restarts++
	again := p.restarts <= maxRestarts
	p.mu.Unlock()
	switch {
	case slices.Contains(p.spec.Exits, code):
		p.retire()
	case p.spec.Exits != nil:
		t.stop(&Violation{"exit", p.spec.Name, []string{"it " + last}})
	case again && t.anyFired():
		p.crash()
	default:
		t.stop(errors.New("program " + p.spec.Name + " " + last))
	}
}

// retire marks the program as not meant to run, and returns the process it had.
func (p *program) retire() *life {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.current
	p.current = nil
	return l
}

func (p *program) kill() {
	if l := p.retire(); l != nil {
		l.process.Kill()
		l.process.Wait(context.Background())
		p.releaseLeases()
	}
}

// terminate lets the program end by itself, until the context ends.
func (p *program) terminate(ctx context.Context) error {
	p.mu.Lock()
	l := p.current
	p.current, p.ending = nil, l
	p.mu.Unlock()
	if l != nil {
		l.process.Terminate()
		l.process.Wait(ctx)
		p.mu.Lock()
		p.ending = nil
		p.mu.Unlock()
		p.releaseLeases()
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s did not end on SIGTERM; its last output:\n%s", p.spec.Name, p.output.Tail())
	}
	return nil
}

// crash kills the program and starts it again, unless a step is stopping it.
func (p *program) crash() {
	p.mu.Lock()
	ending := p.ending
	p.mu.Unlock()
	if ending != nil {
		ending.process.Kill()
		return
	}
	p.crashing.Add(1)
	defer p.crashing.Add(-1)
	p.kill()
	if err := p.start(); err != nil {
		p.trial.stop(err)
	}
}

// releaseLeases deletes the Leases that the program wrote last, so that its successor need not wait for them to expire.
func (p *program) releaseLeases() {
	t := p.trial
	if !p.spec.ReleaseLeases {
		return
	}
	mine := map[cluster.Key]*cluster.Object{}
	t.mu.Lock()
	for _, e := range t.history {
		if c := e.change; c != nil && c.Key.Resource == cluster.Leases {
			if mine[c.Key] = c.New; e.line.Actor != p.spec.Name || c.New == nil {
				delete(mine, c.Key)
			}
		}
	}
	t.mu.Unlock()
	for key := range mine {
		site := t.sites[key.Cluster]
		if leases, err := site.cluster.Find(key.Resource); err == nil {
			// If this fails, the Lease expires by itself.
			_ = site.cluster.Client(leases, key.Namespace).Delete(t.ctx, key.Name, metav1.DeleteOptions{})
		}
	}
}
