package object

import "encoding/hex"

// DebugLink gives the name and the CRC-32 of the file's separate debug file, or "".
func (f *File) DebugLink() (name string, checksum uint32) {
	c := f.Section(".gnu_debuglink").At(0)
	name = c.Text()
	c.Skip(-c.Offset() % 4)
	return name, uint32(c.U32())
}

// Supplement gives the path and the DebugID of the file to which dwz has moved the DWARF
// that this one shares with others. The id is "" if there is none.
func (f *File) Supplement() (path, id string) {
	if link := f.Section(".gnu_debugaltlink"); link.size > 0 {
		c := link.At(0)
		path = c.Text()
		return path, readID(c, link.size-c.Offset())
	}
	if is, path, id := f.debugSup(); !is {
		return path, id
	}
	return "", ""
}

// DebugID is the id by which the file is looked for: its build id, or the checksum
// that a supplement has in DWARF 5.
func (f *File) DebugID() string {
	if is, _, id := f.debugSup(); is && f.buildID == "" {
		return id
	}
	return f.buildID
}

// debugSup reads the section of 7.3.6 in DWARF 5.
func (f *File) debugSup() (isSupplement bool, path, id string) {
	c := f.Section(".debug_sup").At(2) // after the version
	isSupplement, path = c.U8() != 0, c.Text()
	return isSupplement, path, readID(c, c.ULEB())
}

func readID(c *Cursor, size uint64) string {
	if size > maxID {
		return ""
	}
	if id := c.Bytes(size); !c.Failed() {
		return hex.EncodeToString(id)
	}
	return ""
}
