package wire

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func TestFieldsEndAtWhatIsMalformed(t *testing.T) {
	const good = "\x08\x96\x01" + "\x12\x02ab" + "\x1912345678" + "\x251234" + "\x9a\x06\x00"
	for name, bad := range map[string]string{
		"a cut tag": "\x80", "a cut number": "\x08\x80", "a cut string": "\x12\x02a", "a cut double": "\x191",
		"field 0": "\x00\x01\x08\x01", "a group": "\x0b\x0c", "a vast length": "\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
	} {
		var numbers []int
		var contents []string
		for f := range Fields([]byte(good + bad)) {
			numbers, contents = append(numbers, f.Number), append(contents, string(f.Content))
		}
		if !slices.Equal(numbers, []int{1, 2, 3, 4, 99, Malformed}) || !slices.Equal(contents, []string{"\x96\x01", "ab", "12345678", "1234", "", ""}) {
			t.Errorf("%s: got %d with %q", name, numbers, contents)
		}
	}
}

func TestPackedListsOfAnyLength(t *testing.T) {
	for _, n := range []int{0, 127, 128, 16383, 16384} {
		values := slices.Repeat([]uint64{5}, n)
		got := AppendPacked(nil, 1, values)
		if want := protowire.AppendBytes([]byte{0x0a}, bytes.Repeat([]byte{5}, n)); !bytes.Equal(got, want) {
			t.Errorf("%d numbers begin with %.8x, not %.8x", n, got, want)
		}
		if !slices.Equal(Values(nil, AppendValue(got, 1, 300), 1), append(values, 300)) {
			t.Errorf("%d packed numbers and a single one do not come back", n)
		}
	}
}
