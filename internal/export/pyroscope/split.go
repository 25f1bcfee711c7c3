// Package pyroscope sends profiles to Pyroscope: it splits them to fit, keeps the parts in
// a spool on disk, and sends each until it is taken. It knows nothing of processes.
package pyroscope

import "github.com/branchd/branchd/internal/export/rewrite"

// maxBytes is well under Pyroscope's defaults, which refuse a profile of over 4 MiB unpacked, and
// throttle for good one that is larger than their burst of 2 MiB.
const maxBytes = 1 << 20

// split returns parts that add up to a profile, as far as Pyroscope would keep it.
func split(whole rewrite.Profile) []rewrite.Profile { return whole.Portable().Split(maxBytes) }
