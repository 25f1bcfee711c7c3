package table

import (
	"errors"
	"slices"
	"testing"
)

func TestASmallTableCannotAskForMuchMemory(t *testing.T) {
	u := &Unit{}
	u.Files = []*File{{Name: "a.go", Functions: slices.Repeat([]*Function{{Entry: u.NewCounter()}}, 1<<20)}}
	if encoded := u.Encode(); !errors.Is(new(Resolver).Add(encoded, nil), errDamaged) {
		t.Errorf("%d bytes were taken for a million functions", len(encoded))
	}
}
