package rewrite

import "sort"

// A move says where a run of the source's text begins, in the source and in the output.
type move struct {
	from, to int
}

// Moved returns the offset in Code of the byte that the source has at an offset.
// It needs Options.Track.
func (r *Result) Moved(offset int) int {
	i := sort.Search(len(r.moves), func(i int) bool { return r.moves[i].from > offset })
	if i == 0 {
		return offset
	}
	return min(r.moves[i-1].to+offset-r.moves[i-1].from, len(r.Code))
}
