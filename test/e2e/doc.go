// Package e2e tests hub and agents together, against real API servers. It has no code of its own.
package e2e
