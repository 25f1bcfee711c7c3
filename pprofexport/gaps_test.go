package pprofexport

import (
	"reflect"
	"testing"

	"github.com/branchd/branchd/branch"
)

func TestGapsAndIdentitiesAreStored(t *testing.T) {
	p := example()
	p.Files[0].Identity, p.Files[0].Gaps = "@shop/cart/a.js", &branch.Gaps{Functions: 9, Outcomes: 300, Lines: []int{4, 5, 200}}
	if got := decode(t, encode(t, p)).Files; !reflect.DeepEqual(got, p.Files) {
		t.Errorf("got  %+v\nwant %+v", got, p.Files)
	}
}
