package live

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/region"
)

// valueTables are those that hold anything, by their offset in the region.
type valueTables map[int64]image.ValueTable

func (s *slabs) readValues() (valueTables, error) {
	if s.head.ValueSites == 0 {
		return nil, nil
	}
	const size = image.ValueTableSize / 8
	tables := valueTables{}
	start, end := s.head.ValueTables()
	return tables, region.Scan(s.file, start, end, func(offset int64, words []uint64) {
		for ; len(words) >= size; offset, words = offset+image.ValueTableSize, words[size:] {
			if words[0] != 0 {
				tables[offset] = image.NewValueTable(words)
			}
		}
	})
}

// siteValues is what all threads recorded at one site.
type siteValues struct {
	total  uint64
	counts map[uint64]uint64 // by key
}

// valuesBetween returns a function for table.Resolver's Values.
func (s *slabs) valuesBetween(from, to valueTables) func(index int, site *branch.ValueSite) {
	start, _ := s.head.ValueTables()
	sites := map[int]*siteValues{}
	for offset, table := range to {
		index, before := int((offset-start)%s.head.ValueTablesSize()/s.head.ValueSiteSize()), from[offset]
		if sites[index] == nil {
			sites[index] = &siteValues{counts: map[uint64]uint64{}}
		}
		sites[index].total += table.Total - min(before.Total, table.Total)
		for i, slot := range table.Slots {
			if key, count := slot.Since(before.Slots[i]); count > 0 {
				sites[index].counts[key] += count
			}
		}
	}
	var names map[uint64]string
	if len(sites) > 0 {
		names = s.typeNames()
	}
	return func(index int, site *branch.ValueSite) {
		if sites[index] != nil {
			sites[index].describe(site, names)
		}
	}
}

// mostValues is how many a site keeps of those in all its threads' tables.
const mostValues = 8

func (v *siteValues) describe(site *branch.ValueSite, typeNames map[uint64]string) {
	byName := map[string]uint64{} // two types can have one name
	for key, count := range v.counts {
		if site.Kind == "trips" {
			byName[strconv.FormatUint(key-1, 10)] += count
		} else if name, known := typeNames[key]; known {
			byName[name] += count
		}
	}
	names := slices.SortedFunc(maps.Keys(byName), func(a, b string) int { return cmp.Or(cmp.Compare(byName[b], byName[a]), cmp.Compare(a, b)) })
	site.Other = v.total
	for _, name := range names[:min(len(names), mostValues)] {
		site.Values = append(site.Values, branch.Value{Name: name, Count: byName[name]})
		site.Other -= min(byName[name], site.Other)
	}
}

func (s *slabs) typeNames() map[uint64]string {
	names := map[uint64]string{}
	entries := make([]byte, image.TypeNames*image.TypeNameSize)
	n, _ := s.file.ReadAt(entries, int64(s.head.TypeNames)) // a type with no name counts as "other"
	for entry := range slices.Chunk(entries[:n-n%image.TypeNameSize], image.TypeNameSize) {
		names[binary.LittleEndian.Uint64(entry)] = image.TypeName(entry[8:])
	}
	names[image.NilType] = "nil"
	return names
}
