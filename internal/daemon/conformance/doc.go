// Package conformance holds the daemon's pushes to Pyroscope's own API types and to its documented
// limits, and sends them to the OpenTelemetry Collector's own receiver. It is a module of its
// own, so that branchd does not depend on those.
//
//	cd internal/daemon/conformance && sudo go test .
package conformance
