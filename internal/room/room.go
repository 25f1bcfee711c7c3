// Package room says how much memory a decoder may take for an input of a given size. A
// limit on the unpacked size alone lets a few hundred bytes ask for gigabytes.
package room

const (
	// least is enough for some hundred thousand decisions, however well they compress.
	least = 64 << 20
	// perByte is over ten times what generated code that never ran takes.
	perByte = 1024
	// deflateRatio is the most bytes that one byte of DEFLATE can stand for.
	deflateRatio = 1032
)

// For returns the bytes that may be decoded from so many stored ones, up to most.
func For(stored, most int64) int64 { return min(least+perByte*min(stored, most), most) }

// Inflates reports whether so many bytes of gzip or zlib can hold the size that they state.
func Inflates(stored, stated uint64) bool { return stated/deflateRatio <= stored }
