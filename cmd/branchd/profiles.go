package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/report"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/merge"
	"github.com/branchd/branchd/pprofexport"
)

// A profileReader adds up the files and folders that a report is asked for.
type profileReader struct {
	byAddress bool
	stderr    io.Writer
	// output is the file that the report will replace, or nil.
	output fs.FileInfo
	// symfs, unless nil, names the code that was stripped.
	symfs *symfs.Folder
}

// An input is a profile's path, and whether it was found in a folder.
type input struct {
	path  string
	found bool
}

// sum reads one profile at a time. It takes an altered one only if that is allowed and
// it is alone, since it would hide the others' counts.
func (r profileReader) sum(paths []string, allowAltered bool) (*branch.Profile, error) {
	inputs, err := r.list(paths)
	if err != nil {
		return nil, err
	}
	sum := merge.Sum{ByAddress: r.byAddress}
	gone := 0
	for _, in := range inputs {
		p, err := readProfile(in.path)
		// The daemon deletes its oldest files as it writes new ones.
		if in.found && errors.Is(err, fs.ErrNotExist) && gone+1 < len(inputs) {
			gone++
			continue
		}
		if err == nil && (!allowAltered || len(inputs) > 1) {
			err = report.NeedIntact(p)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", report.Escape(in.path), err)
		}
		sum.Add(p)
	}
	if gone > 0 {
		fmt.Fprintf(r.stderr, "branchd: %d of %d profiles were deleted before they could be read, and are left out\n", gone, len(inputs))
	}
	p := sum.Profile()
	if r.symfs != nil {
		stacks.NameStored(p, r.symfs)
	}
	return p, nil
}

func (r profileReader) list(paths []string) (inputs []input, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			inputs = append(inputs, input{path: path})
			continue
		}
		found, err := profilesIn(path)
		if err != nil {
			return nil, fmt.Errorf("cannot list the folder %s: %s", report.Escape(path), report.Escape(err.Error()))
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("the folder %s holds no *.pb.gz: name a profile, or the folder that `branchd serve` writes to", report.Escape(path))
		}
		inputs = append(inputs, found...)
	}
	for _, in := range inputs {
		if info, err := os.Stat(in.path); err == nil && info.Mode().IsRegular() && os.SameFile(info, r.output) {
			return nil, usagef("the report would replace the profile %q: choose another path with -o", in.path)
		}
	}
	return inputs, nil
}

// profilesIn skips what is hidden, as a file is while it is written. It follows no link
// within the folder, since one such as "latest.pb.gz" would count a profile twice.
func profilesIn(folder string) (found []input, err error) {
	// With the slash, the folder itself may be a link.
	root := folder + "/"
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || path == root:
			return err
		case strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type().IsRegular() && strings.HasSuffix(path, ".pb.gz"):
			found = append(found, input{path, true})
		}
		return nil
	})
	return found, err
}

func readProfile(path string) (*branch.Profile, error) {
	file, err := os.Open(path)
	if os.IsNotExist(err) {
		return nil, fmt.Errorf("%w: record a profile with `branchd attach` or `branchd run`", os.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return pprofexport.Read(file)
}
