package jit

import (
	"crypto/sha256"
	"maps"
	"sync"
	"weak"

	"github.com/branchd/branchd/internal/sourcemap"
)

// A parsedMap is what frames need of a source map. It is never changed.
type parsedMap struct {
	segments []sourcemap.Segment
	urls     []string
}

// parsedMaps lets the replicas of a service share each map, for as long as one of them uses it.
var parsedMaps = struct {
	sync.Mutex
	byContent map[[sha256.Size]byte]weak.Pointer[parsedMap]
}{byContent: map[[sha256.Size]byte]weak.Pointer[parsedMap]{}}

// parseMap returns nil for a damaged map.
func parseMap(data []byte) *parsedMap {
	key := sha256.Sum256(data)
	parsedMaps.Lock()
	defer parsedMaps.Unlock()
	if parsed := parsedMaps.byContent[key].Value(); parsed != nil {
		return parsed
	}
	m, err := sourcemap.Parse(data)
	if err != nil {
		return nil
	}
	parsed := &parsedMap{segments: m.Segments}
	for _, source := range m.Sources {
		parsed.urls = append(parsed.urls, source.URL)
	}
	maps.DeleteFunc(parsedMaps.byContent, func(_ [sha256.Size]byte, p weak.Pointer[parsedMap]) bool { return p.Value() == nil })
	parsedMaps.byContent[key] = weak.Make(parsed)
	return parsed
}
