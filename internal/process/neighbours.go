package process

// Neighbours gives the nearest wanted mapping of a file below m, and that above it. It
// gives none for a process that is gone.
func (p *Process) Neighbours(m Mapping, wanted func(Mapping) bool) (nearest []Region) {
	_ = p.eachMapping(func(other Region) (more bool) {
		switch {
		case other.File.Inode == 0 || !wanted(other.Mapping):
		case other.Limit <= m.Start:
			nearest = append(nearest[:0], other)
		case other.Start >= m.Limit:
			nearest = append(nearest, other)
			return false
		}
		return true
	})
	return nearest
}
