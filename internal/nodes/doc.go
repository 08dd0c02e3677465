// Package nodes approves the certificate requests of expected kubelets.
//
// It upholds approve-what-was-checked: an approval names the UID and resourceVersion that passed the policy, a rival
// approver fails nothing, and a denial, a failed signing or a missing right is never taken for success. It upholds
// no-namesake, since a request made again under its name is judged afresh, and quiet: once every request is judged it
// writes nothing, even after a restart.
//
// The precondition guards the request alone. The Node that a decision rests on is read live just before the write, and
// can still change between the two. The package deletes nothing.
//
// Informers on CertificateSigningRequests and Nodes feed the tracker, which knows what became of each request, and queue
// the open ones. A worker gathers the cluster's state, has the Policy judge it (checks.go, which reads and writes
// nothing), and writes the decision. Events and annotations on Nodes follow from a second queue. Await and Service
// both run this approver, and read each node's progress from the tracker and the caches.
package nodes
