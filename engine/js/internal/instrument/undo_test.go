package instrument

import "testing"

func TestUnitsAreCountedAsARuntimeDecodes(t *testing.T) {
	for text, want := range map[string]int{
		"a": 1, "é": 1, "€": 1, "😀": 2, "\uFFFD": 1, "\xe9": 1, "\xe9\xa0": 1, "\xf0\x9f\x98": 1, "\xe9\xe9": 2, "\xa0\xa0": 2,
	} {
		if got := newUnitIndex([]byte(text + ";é")).before(len(text)); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}
