// Package encoded edits a pprof profile without decoding it: it adds labels, and splits it to
// fit a store's limits. Field by field, that is several times cheaper than building it again.
package encoded

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers, from pprof's profile.proto.
const (
	profileSampleType, profileSample, profileMapping, profileLocation, profileFunction = 1, 2, 3, 4, 5
	profileString, profileTime, profilePeriodType, profileComment, profileDefaultType  = 6, 9, 11, 13, 14

	valueTypeName, valueTypeUnit                                        = 1, 2
	sampleLocation, sampleValue, sampleLabel                            = 1, 2, 3
	labelKey, labelText                                                 = 1, 2
	mappingID, mappingStart, mappingOffset, mappingFile, mappingBuildID = 1, 2, 4, 5, 6
	locationID, locationMapping, locationAddress, locationLine          = 1, 2, 3, 4
	lineFunction                                                        = 1
	functionID, functionName, functionSymbol, functionFile              = 1, 2, 3, 4
)

// A Profile is unpacked pprof, as branchd writes it. It is never changed.
type Profile []byte

// Unpack undoes Pack.
func Unpack(packed []byte) (Profile, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	const bestRatio = 1032                                          // that deflate can reach
	size := int(binary.LittleEndian.Uint32(packed[len(packed)-4:])) // gzip ends with the size
	if size > bestRatio*len(packed) {
		return nil, gzip.ErrChecksum
	}
	data := make([]byte, size)
	_, err = io.ReadFull(unzipped, data)
	return data, err
}

// packers are kept, as each takes over a megabyte.
var packers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

// Pack gzips the profile.
func (p Profile) Pack() []byte {
	packed := bytes.NewBuffer(make([]byte, 0, len(p)/2))
	w := packers.Get().(*gzip.Writer)
	defer packers.Put(w)
	w.Reset(packed)
	_, _ = w.Write(p) // a buffer takes all
	_ = w.Close()
	return packed.Bytes()
}

// Samples is the number of its samples.
func (p Profile) Samples() int { return p.count(profileSample) }

func (p Profile) count(want protowire.Number) (n int) {
	for f := range fields(p) {
		if f.number == want {
			n++
		}
	}
	return n
}

// WithLabels puts labels on each sample, for -tagfocus and -tagroot, and in a comment.
func (p Profile) WithLabels(labels map[string]string) Profile {
	var onSample, tail []byte
	next := uint64(p.count(profileString))
	intern := func(text string) uint64 {
		tail = appendBytes(tail, profileString, validText([]byte(text)))
		next++
		return next - 1
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		onSample = appendBytes(onSample, sampleLabel, appendNumber(appendNumber(nil, labelKey, intern(name)), labelText, intern(labels[name])))
		pairs = append(pairs, fmt.Sprintf("%s=%q", name, labels[name]))
	}
	comment := intern("Labels: " + strings.Join(pairs, " "))
	tail = appendNumber(tail, profileComment, comment)

	result := make([]byte, 0, len(p)+p.Samples()*(len(onSample)+1)+len(tail))
	var sample []byte
	for f := range fields(p) {
		if f.number == profileSample {
			sample = append(append(sample[:0], f.content...), onSample...)
			result = appendBytes(result, profileSample, sample)
		} else {
			result = append(result, f.whole...)
		}
	}
	return append(result, tail...)
}

// StartingAt gives the profile another start.
func (p Profile) StartingAt(start time.Time) Profile {
	result := appendNumber(make([]byte, 0, len(p)+16), profileTime, uint64(start.UnixNano()))
	for f := range fields(p) {
		if f.number != profileTime {
			result = append(result, f.whole...)
		}
	}
	return result
}

// A field is its whole encoding and its content: a number, or the bytes after its length.
type field struct {
	number         protowire.Number
	whole, content []byte
}

// value is that of a field that holds one number.
func (f field) value() uint64 {
	value, _ := binary.Uvarint(f.content)
	return value
}

// fields ends at the first that is damaged.
func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := message; len(rest) > 0; {
			start, end := measure(rest)
			if end == 0 || !yield(field{protowire.Number(rest[0] >> 3), rest[:end], rest[start:end]}) {
				return
			}
			rest = rest[end:]
		}
	}
}

// measure gives the bounds of the first field's content, or zeros. Most of a rewrite's time
// is spent here, so it knows only what profile.proto uses: tags of one byte, numbers and lengths.
func measure(message []byte) (start, end int) {
	number, n := binary.Uvarint(message[1:])
	switch kind := protowire.Type(message[0] & 0x87); {
	case n > 0 && kind == protowire.VarintType:
		return 1, 1 + n
	case n > 0 && kind == protowire.BytesType && number <= uint64(len(message)-1-n):
		return 1 + n, 1 + n + int(number)
	}
	return 0, 0
}

func appendBytes(b []byte, number protowire.Number, content []byte) []byte {
	return append(binary.AppendUvarint(append(b, byte(protowire.EncodeTag(number, protowire.BytesType))), uint64(len(content))), content...)
}

func appendNumber(b []byte, number protowire.Number, value uint64) []byte {
	return binary.AppendUvarint(append(b, byte(protowire.EncodeTag(number, protowire.VarintType))), value)
}
