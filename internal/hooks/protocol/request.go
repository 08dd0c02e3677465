// Package protocol has what is sent to hooks and what they may answer. An answer that Parse accepts has the right
// shape throughout and is within the limits, so that a malformed one is refused before anything is written.
//
// A sync fills in a request type, which is sent as JSON. The body that comes back goes through ParseComposite,
// ParseDecorator or ParseCustomize. Nothing here makes a request.
package protocol

import (
	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// JSON is a JSON object of any content.
type JSON = map[string]any

// Objects contains whole objects by "Kind.apiVersion" and then by name.
type Objects map[string]map[string]JSON

// Add lists objects under their resource, which is present even without any, as a hook of that version sees them.
func (o Objects) Add(version mc.HookVersion, parent *store.Object, resource store.Resource, objects []*store.Object) {
	kind := resource.Kind + "." + resource.APIVersion()
	if o[kind] == nil {
		o[kind] = map[string]JSON{}
	}
	namespace := parent.GetNamespace()
	for _, obj := range objects {
		switch {
		case version == mc.HookV2 || namespace == "":
			o[kind][store.QualifiedName(obj)] = obj.Object
		case obj.GetNamespace() == namespace:
			o[kind][obj.GetName()] = obj.Object
		}
	}
}

// Claim tells a hook which outside resource its parent holds.
type Claim struct {
	Key string `json:"key"`
	ID  string `json:"id"`
	// Last is true in the finalize calls of the one holder that must clean up.
	Last bool `json:"last"`
}

// Request contains the keys that the sync and finalize requests of both kinds of controller have.
type Request struct {
	Controller JSON    `json:"controller"`
	Related    Objects `json:"related"`
	Finalizing bool    `json:"finalizing"`
	Claim      *Claim  `json:"claim,omitempty"`
}

// CompositeRequest goes to a CompositeController's sync and finalize hooks.
type CompositeRequest struct {
	Request
	Parent   JSON    `json:"parent"`
	Children Objects `json:"children"`
}

// DecoratorRequest goes to a DecoratorController's sync and finalize hooks.
type DecoratorRequest struct {
	Request
	Object      JSON    `json:"object"`
	Attachments Objects `json:"attachments"`
}

// CustomizeRequest goes to the customize hook.
type CustomizeRequest struct {
	Controller JSON `json:"controller"`
	Parent     JSON `json:"parent"`
}
