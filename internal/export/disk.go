package export

import "github.com/branchd/branchd/internal/atomicfile"

// Block is the least that a file takes on most disks.
const Block = 4 << 10

// OnDisk returns the room that a file of that size takes.
func OnDisk(size int64) int64 { return (size + Block - 1) / Block * Block }

// WriteFile writes a file whole or not at all.
func WriteFile(path string, content []byte) error {
	file, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	_, _ = file.Write(content) // Commit reports a failure
	return file.Commit()
}
