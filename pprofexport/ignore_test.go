package pprofexport

import (
	"reflect"
	"testing"
)

func TestIgnoredCodeIsStored(t *testing.T) {
	p := example()
	file := &p.Files[0]
	file.Lines[0].Ignored, file.Lines[3].Ignored = true, true
	file.Functions[4].Ignored = true
	file.Functions[1].Decisions[0].Outcomes[1].Ignored = true
	if got := decode(t, encode(t, p)).Files; !reflect.DeepEqual(got, p.Files) {
		t.Errorf("got  %+v\nwant %+v", got, p.Files)
	}
}
