package demo

import "io/fs"

// Source returns the example's files. Their folder is gone by the time anyone reports on
// its profile, so this is the only place to find them.
func Source() fs.FS {
	files, _ := fs.Sub(source, "service") // embedded files are always there
	return files
}
