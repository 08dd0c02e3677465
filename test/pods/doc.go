// Package pods tests Fairlead as it is deployed: our image, chart and install document, in pods on a real node.
//
// The test needs root, so it is behind the build tag pods. 'make e2e-pods' builds what it runs into bin/, and runs it.
package pods
