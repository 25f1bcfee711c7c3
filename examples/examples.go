// Package examples embeds the example programs, so that an installed branchd can build them.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed shop/*.go
var files embed.FS

// Shop returns the source of the service that `branchd demo` profiles. The folder that it
// was built in is gone by the time of a report, so this is the only place to find it.
func Shop() fs.FS {
	shop, _ := fs.Sub(files, "shop") // embedded files are always there
	return shop
}
