package native

import _ "embed"

// Addon is a shared object for linux/arm64.
//
//go:embed arm64.node
var Addon []byte
