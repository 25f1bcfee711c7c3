package js

import (
	"fmt"
	"os"
)

// bunStack is half as much again as Bun's own 5 MiB, and leaves native code room within the
// usual `ulimit -s`. Bun keeps inside a thread's real stack whatever this says.
const bunStack = 7680 << 10

// stackSettings gives Bun's frames room for their sites. Node gets that from the addon.
func stackSettings() []string {
	const name = "BUN_JSC_maxPerThreadStackUsage"
	if _, theirs := os.LookupEnv(name); theirs {
		return nil
	}
	return []string{fmt.Sprint(name, "=", bunStack)}
}
