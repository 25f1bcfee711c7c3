// Package arm64 tests the packaged command on that architecture. It compiles nothing, so that
// it can run under emulation: `vm/run -arch arm64` builds what it needs, and boots it.
package arm64
