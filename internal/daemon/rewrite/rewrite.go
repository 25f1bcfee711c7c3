// Package rewrite fits a pprof profile to where it goes. As far as it can, it works field
// by field, which is several times cheaper than building the profile in memory again.
package rewrite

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
	profileSample, profileString, profileTime, profileComment = 2, 6, 9, 13
	profileMapping, profileLocation, profileFunction          = 3, 4, 5
	mappingID, mappingStart, mappingOffset, mappingFile       = 1, 2, 4, 5
	locationMapping, locationAddress, locationLine            = 2, 3, 4
	lineFunction                                              = 1
	functionID, functionName                                  = 1, 2
	sampleLabel                                               = 3
	labelKey, labelText                                       = 1, 2
)

// A Profile is unpacked pprof, as branchd writes it. It is never changed.
type Profile []byte

// Unpack undoes Pack.
func Unpack(packed []byte) (Profile, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	data := make([]byte, binary.LittleEndian.Uint32(packed[len(packed)-4:])) // gzip ends with the size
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

// A field is its whole encoding and, if it has a length, the bytes after that.
type field struct {
	number         protowire.Number
	whole, content []byte
}

func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 {
			number, kind, tag := protowire.ConsumeTag(message)
			if tag < 0 {
				return
			}
			f, n := field{number: number}, 0
			if kind == protowire.BytesType {
				f.content, n = protowire.ConsumeBytes(message[tag:])
			} else {
				n = protowire.ConsumeFieldValue(number, kind, message[tag:])
			}
			if n < 0 {
				return
			}
			if f.whole, message = message[:tag+n], message[tag+n:]; !yield(f) {
				return
			}
		}
	}
}

func appendBytes(b []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), content)
}

func appendNumber(b []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), value)
}
