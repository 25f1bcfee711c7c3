package rewrite

// Moved returns the offset in Code of the token that the source has at an offset.
func (r *Result) Moved(offset int) int { return offset }
