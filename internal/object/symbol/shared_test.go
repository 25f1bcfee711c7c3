package symbol

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestSharedAgreesWithFile(t *testing.T) {
	var library Library
	share := func(path string) *Shared {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		s, err := library.Share(file, &DebugSearch{Path: path, Open: os.Open})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	program := filepath.Join(t.TempDir(), "shapes")
	run(t, nil, "g++", "-gz", "-rdynamic", "-o", program, shapesObject(t))
	_, offsets := textOf(t, program)
	run(t, nil, "objcopy", "--only-keep-debug", program, program+".debug")
	run(t, nil, "objcopy", "--strip-all", "--add-gnu-debuglink="+program+".debug", program, program+".linked")
	run(t, nil, "objcopy", "--strip-all", program, program+".stripped")
	for _, path := range []string{program, program + ".linked", program + ".stripped"} {
		want, err := open(t, read(t, path)).Resolve(offsets, &DebugSearch{Path: path, Open: os.Open})
		if err != nil {
			t.Fatal(err)
		}
		first, second := share(path), share(path)
		if first != second {
			t.Error("one file has two entries")
		}
		_, _ = first.Resolve(offsets[:len(offsets)/2])
		first.Release()
		got, err := second.Resolve(offsets)
		second.Release()
		named := 0
		for i := range want {
			if named += len(want[i]); err != nil || len(got[i])+len(want[i]) > 0 && !reflect.DeepEqual(got[i], want[i]) {
				t.Fatalf("%s at %#x: got %v, %v; want %v", path, offsets[i], got[i], err, want[i])
			}
		}
		if named == 0 {
			t.Errorf("%s has no names to compare", path)
		}
	}
	if len(library.lingering) != 3 {
		t.Errorf("%d files linger", len(library.lingering))
	}
	for len(library.lingering) > 0 {
		library.drop(library.lingering[0])
	}
	if len(library.files) > 0 || library.inMemory.Load() != 0 {
		t.Errorf("%d files and %d bytes are left", len(library.files), library.inMemory.Load())
	}
}
