package process

// A Neighbour is a mapping of a file, of code or of data.
type Neighbour struct {
	Mapping
	Executable bool
}

// Neighbours gives the nearest wanted mapping of a file below m, and that above it. It
// gives none for a process that is gone.
func (p *Process) Neighbours(m Mapping, wanted func(Mapping) bool) (nearest []Neighbour) {
	_ = p.eachMapping(func(other Mapping, executable bool) (more bool) {
		switch {
		case other.File.Inode == 0 || !wanted(other):
		case other.Limit <= m.Start:
			nearest = append(nearest[:0], Neighbour{other, executable})
		case other.Start >= m.Limit:
			nearest = append(nearest, Neighbour{other, executable})
			return false
		}
		return true
	})
	return nearest
}
