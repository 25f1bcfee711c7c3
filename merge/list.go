package merge

// A list holds distinct items in the order of their first arrival. The zero list is empty.
type list[T comparable] struct {
	items []T
	seen  map[T]bool
}

func (l *list[T]) add(items ...T) {
	for _, item := range items {
		if l.seen[item] {
			continue
		}
		if l.seen == nil {
			l.seen = map[T]bool{}
		}
		l.seen[item] = true
		l.items = append(l.items, item)
	}
}
