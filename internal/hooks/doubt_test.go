package hooks_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestASecretValueThatIsNoStringIsRefusedAndNotQuoted(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		return s.parse("children: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: " + field(c.Parent, "spec.pin") + "}}]")
	})
	s.composite(ofWidgets, syncHook, "childResources: [{apiVersion: v1, resource: secrets, updateStrategy: {method: InPlace}}]")
	parent := s.widget("w", "pin: text")
	secret := s.awaitExists(s.ref("v1", "Secret", "s"))
	s.patch(parent, "spec: {pin: 918273}")
	s.awaitEvent(parent, "SyncError", "stringData of the wrong shape")
	s.equal("the value", field(s.live(secret), "data.pin"), field(secret, "data.pin"))
	s.equal("Events quote the value", strings.Contains(fmt.Sprint(s.events(parent)), "918273"), false)
}
