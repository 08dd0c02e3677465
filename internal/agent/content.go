package agent

import (
	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/link"
)

// content is a source's manifests, rendered once. It does not change once made.
type content struct {
	data   []byte
	digest string
	// input names what it was rendered from.
	input string
	// err is why the content cannot be applied. The objects then are only claims.
	err error
	set *apply.Set
	// mayName is set after a failed render, and is all that there is to tell what it claims.
	mayName func(name string) bool
}

func parseContent(data []byte, input string) *content {
	objects, err := manifest.Parse(data)
	return &content{data: data, digest: link.Digest(data), input: input, set: apply.NewSet(objects), err: err}
}

// needs reports whether deleting an object would, or might, delete one of the content's.
func (c *content) needs(candidate apply.Candidate) bool {
	if c.mayName != nil {
		return c.mayName(candidate.ID.Name)
	}
	return c.set.Needs(candidate)
}
