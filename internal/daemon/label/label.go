// Package label puts labels on a stored profile, without building it in memory again.
package label

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers, from pprof's profile.proto.
const (
	profileSample, profileString, profileComment = 2, 6, 13
	sampleLabel                                  = 3
	labelKey, labelText                          = 1, 2
)

// Apply returns a gzipped pprof profile with the labels on each sample, for -tagfocus
// and -tagroot, and in a comment.
func Apply(profile []byte, labels map[string]string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(profile))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(unzipped)
	if err != nil {
		return nil, err
	}
	var stringCount uint64
	if err := eachField(data, func(number protowire.Number, _ []byte) {
		if number == profileString {
			stringCount++
		}
	}); err != nil {
		return nil, err
	}

	var onSample, tail []byte
	intern := func(text string) uint64 {
		tail = appendBytes(tail, profileString, []byte(text))
		stringCount++
		return stringCount - 1
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		onSample = appendBytes(onSample, sampleLabel, appendNumber(appendNumber(nil, labelKey, intern(name)), labelText, intern(labels[name])))
		pairs = append(pairs, fmt.Sprintf("%s=%q", name, labels[name]))
	}
	comment := intern("Labels: " + strings.Join(pairs, " "))
	tail = appendNumber(tail, profileComment, comment)

	var result bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&result, gzip.BestSpeed) // the level is valid, and a buffer takes all
	var sample []byte
	_ = eachField(data, func(number protowire.Number, field []byte) {
		if number == profileSample {
			_, _, n := protowire.ConsumeTag(field)
			content, _ := protowire.ConsumeBytes(field[n:])
			sample = protowire.AppendTag(sample[:0], profileSample, protowire.BytesType)
			sample = protowire.AppendVarint(sample, uint64(len(content)+len(onSample)))
			sample = append(append(sample, content...), onSample...)
			field = sample
		}
		_, _ = zipped.Write(field)
	})
	_, _ = zipped.Write(tail)
	err = zipped.Close()
	return result.Bytes(), err
}

// eachField visits the fields of a message, each with its tag.
func eachField(data []byte, visit func(protowire.Number, []byte)) error {
	for len(data) > 0 {
		number, _, n := protowire.ConsumeField(data)
		if n < 0 {
			return protowire.ParseError(n)
		}
		visit(number, data[:n])
		data = data[n:]
	}
	return nil
}

func appendBytes(b []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), content)
}

func appendNumber(b []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), value)
}
