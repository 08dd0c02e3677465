package apply

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// errUndecided means that the server would not show what it makes of a child, so a difference may be its own doing.
var errUndecided = errors.New("it is kept, since the trial create that would show whether it differs was refused")

// Memory contains, by child, the comparisons that needed the server. Losing it costs dry runs and nothing else.
type Memory map[types.UID]verdicts

// verdicts keeps one of each outcome, since a rolling update compares a child with two answers.
type verdicts struct {
	matches, differs Digest
	// answer is the desired child that matched.
	answer Digest
}

// Keep forgets all other children.
func (m Memory) Keep(children sets.Set[types.UID]) {
	maps.DeleteFunc(m, func(uid types.UID, _ verdicts) bool { return !children.Has(uid) })
}

func (m Memory) answerChanged(live, desired *store.Object) bool {
	known := m[live.GetUID()].answer
	return known != Digest{} && known != DigestOf(essence(desired.Object))
}

// madeFromAnother reports whether live stems from another answer than desired, or lacks the annotation that would say.
func (a *Applier) madeFromAnother(live, desired *store.Object) bool {
	if a.serverSide() {
		return a.Memory.answerChanged(live, desired)
	}
	return !recorded(live).isOf(desired)
}

// originKnown reports whether there is a record of the answer that live stems from.
func (a *Applier) originKnown(live *store.Object) bool {
	if a.serverSide() {
		return a.Memory[live.GetUID()].answer != Digest{}
	}
	return recorded(live).known
}

// Differs reports whether live may need a change to match desired.
func (a *Applier) Differs(ctx context.Context, live, desired *store.Object) (bool, error) {
	differs, err := a.differs(ctx, live, desired)
	if errors.Is(err, errUndecided) {
		return !a.originKnown(live), nil // a record is of this very answer, or it would have decided
	}
	return differs, failed("compare", live, err)
}

func (a *Applier) differs(ctx context.Context, live, desired *store.Object) (bool, error) {
	if a.plainlyMatches(live, desired) {
		return false, nil
	}
	known, question := a.Memory[live.GetUID()], a.question(live, desired)
	if question == known.matches || question == known.differs {
		return question == known.differs, nil
	}
	matches, err := a.updateChangesNothing(ctx, live, desired)
	if err == nil && !matches {
		matches, err = a.createGivesTheSame(ctx, live, desired)
	}
	// Neither is remembered, since a refusal can end at any time.
	if errors.Is(err, errUndecided) && a.originKnown(live) && a.madeFromAnother(live, desired) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	if matches {
		a.settled(live, desired)
	} else {
		known.differs = question
		a.Memory[live.GetUID()] = known
	}
	return !matches, nil
}

func (a *Applier) plainlyMatches(live, desired *store.Object) bool {
	if a.serverSide() {
		return false
	}
	have := essence(live.Object)
	return reflect.DeepEqual(have, mergeMaps(have, recorded(live).Fields, essence(desired.Object)))
}

// settled notes that live is what the server makes of desired.
func (a *Applier) settled(live, desired *store.Object) {
	if !a.plainlyMatches(live, desired) {
		known := a.Memory[live.GetUID()]
		known.matches, known.answer = a.question(live, desired), DigestOf(essence(desired.Object))
		a.Memory[live.GetUID()] = known
	}
}

// question covers all that a comparison depends on, so that an edit elsewhere in the child does not reopen it.
func (a *Applier) question(live, desired *store.Object) Digest {
	have, want, last := essence(live.Object), essence(desired.Object), recorded(live).Fields
	return DigestOf(want, last, project(have, want), project(have, last), a.appliedFields(live))
}

// updateChangesNothing catches defaulting and normalising.
func (a *Applier) updateChangesNothing(ctx context.Context, live, desired *store.Object) (bool, error) {
	obj, send := a.update(a.Strategy.Client.DryRun(), live, desired)
	if err := send(ctx, obj); refusal(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return same(essence(obj.Object), essence(live.Object)), nil
}

// createGivesTheSame catches what admission injects at creation only, which an update would try to take out again.
func (a *Applier) createGivesTheSame(ctx context.Context, live, desired *store.Object) (bool, error) {
	have, want := essence(live.Object), essence(desired.Object)
	if !a.serverSide() && !same(mergeMaps(have, recorded(live).Fields, want), mergeMaps(have, nil, want)) {
		return false, nil // the hook has dropped a field
	}
	const nameRoom = 40
	twin, name := a.manifest(desired), desired.GetName()
	twinName := strings.TrimRight(name[:min(len(name), nameRoom)], ".") + strings.ToLower(rand.Text()[:8])
	twin.SetName(twinName)
	if err := a.create(a.Strategy.Client.DryRun())(ctx, twin); refusal(err) {
		// The twin's random name would make each report a new one.
		return false, fmt.Errorf("%w: %s", errUndecided, strings.ReplaceAll(kube.Redact(twin, err).Error(), twinName, name))
	} else if err != nil {
		return false, err
	}
	return same(project(essence(twin.Object), want), project(have, want)) && a.appliedFields(twin) == a.appliedFields(live), nil
}

// appliedFields names the fields that our last server-side apply set and nobody has taken since.
func (a *Applier) appliedFields(obj *store.Object) string {
	if !a.serverSide() {
		return ""
	}
	for _, entry := range as[[]any](as[object](obj.Object["metadata"])["managedFields"]) {
		if e := as[object](entry); e["manager"] == a.Strategy.Manager && e["operation"] == string(metav1.ManagedFieldsOperationApply) {
			return string(encode(e["fieldsV1"]))
		}
	}
	return ""
}

// refusal tells the server's no from a failure to get its answer.
func refusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsMethodNotSupported(err)
}

func same(a, b any) bool { return reflect.DeepEqual(a, b) || bytes.Equal(encode(a), encode(b)) }
