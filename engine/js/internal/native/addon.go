//go:build !arm64

package native

import _ "embed"

// Addon is a shared object for linux/amd64.
//
//go:embed amd64.node
var Addon []byte
