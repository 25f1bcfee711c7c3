package encoded

import "testing"

func TestUnpackDoesNotBelieveAnImpossibleSize(t *testing.T) {
	packed := Profile("small").Pack()
	packed[len(packed)-1] = 0xff
	if data, err := Unpack(packed); err == nil || data != nil {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
}
