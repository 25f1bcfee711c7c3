// Package native holds the addon that gives JavaScript its shared memory and its
// switch. It is built from _source and committed, so users need no C compiler.
package native

//go:generate sh _source/build
