package image

import (
	"bytes"
	"encoding/binary"
	"io"
)

// FindTable looks for the table in a program's file, given the address at which each
// offset is loaded. It returns nil if the program is not prepared.
func FindTable(file io.ReaderAt, addressOf func(offset int64) (Address, bool)) (*Table, error) {
	const chunkSize, farthest = 1 << 20, 2 << 30
	buffer := make([]byte, chunkSize+TableHeadSize)
	for base := int64(0); base < farthest; base += chunkSize {
		n, _ := file.ReadAt(buffer, base) // a failure reads as the end
		for at := 0; ; at++ {
			skip := bytes.Index(buffer[at:n], []byte(tableMagic))
			if skip < 0 {
				break
			}
			at += skip
			// Only the table itself holds its own address after the magic.
			var head tableHead
			_, err := binary.Decode(buffer[at:n], binary.LittleEndian, &head)
			if address, loaded := addressOf(base + int64(at)); err == nil && loaded && head.Self == address {
				return ReadTable(func(b []byte) error {
					_, err := file.ReadAt(b, base+int64(at))
					return err
				})
			}
		}
		if n < len(buffer) {
			break
		}
	}
	return nil, nil
}
