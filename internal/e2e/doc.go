// Package e2e tests the branchd command as a user runs it: a real binary, the real
// go command, and real processes. It holds only tests.
package e2e
