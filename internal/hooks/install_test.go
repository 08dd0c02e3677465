package hooks_test

import (
	"context"
	"testing"

	"github.com/fairlead-io/fairlead/internal/hooks"
)

func TestACRDThatExistsIsLeftAsItIs(t *testing.T) {
	s := newStage(t)
	theirs := &object{
		Object: s.parse("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: " +
			"decoratorcontrollers.metacontroller.k8s.io}}"),
	}
	s.patch(theirs, "metadata: {annotations: {api-approved.kubernetes.io: 'unapproved, theirs'}}")
	ctx, ready := context.WithCancel(t.Context())
	must(t, hooks.Run(ctx, s.wire.Config(s.cp.Config()), hooks.Options{Selector: s.opts.Selector, OnReady: ready}))
	s.equal("writes", len(s.wire.Writes()), 0)
}
