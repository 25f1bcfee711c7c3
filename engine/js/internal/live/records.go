package live

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
)

// A recordReader goes through a region's records in order.
type recordReader struct {
	in      *bufio.Reader
	left    int64
	content bytes.Buffer
}

func newRecordReader(file io.ReaderAt, used int64) *recordReader {
	return &recordReader{in: bufio.NewReaderSize(io.NewSectionReader(file, pageSize, used-pageSize), 64<<10), left: used - pageSize}
}

// next gives io.EOF after the last record. The content is good until the next call.
func (r *recordReader) next() (rec record, content []byte, err error) {
	if err := binary.Read(r.in, binary.LittleEndian, &rec); err != nil {
		return rec, nil, err
	}
	const headSize, alignment = 24, 64
	length := (headSize + int64(rec.Size) + alignment - 1) / alignment * alignment
	if r.left -= length; r.left < 0 {
		return rec, nil, io.ErrUnexpectedEOF
	}
	// The buffer grows with what is there, not with what the record states.
	r.content.Reset()
	if _, err := io.CopyN(&r.content, r.in, length-headSize); err != nil {
		return rec, nil, io.ErrUnexpectedEOF
	}
	return rec, r.content.Bytes()[:rec.Size], nil
}
