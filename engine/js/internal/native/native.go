// Package native holds the addon that gives JavaScript its shared memory and its
// switch. It is built from _source and committed, so users need no C compiler.
package native

import _ "embed"

// nodelete keeps Node from unloading it, and so from under its thread, when a worker that alone had it ends.
//
//go:generate sh -c "clang-14 -O2 -Wall -Werror -nostdinc -nostdlib -ffreestanding -fno-stack-protector -fno-omit-frame-pointer -fno-ident -fPIC -fvisibility=hidden -shared -s -Wl,--build-id=none,-z,noexecstack,-z,nodelete -o addon.node _source/*.c && chmod 644 addon.node"

// Addon is a shared object for linux/amd64.
//
//go:embed addon.node
var Addon []byte
