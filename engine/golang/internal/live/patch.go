package live

import (
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/driver"
	"github.com/branchd/branchd/internal/process"
)

// Switching rewrites code that threads are running, which is safe only while all
// of them are stopped. Everything that can be done beforehand is: the code is read
// and checked, the new bytes are laid out, and the process gets its own copy of
// each page. The pause then holds one write for each page.
//
// A kill can cut a write short only at a page edge, and no site's switched bytes
// cross one. So a killed branchd leaves every site whole, some on and some off.

// A write is bytes for a runtime address, within one page.
type write struct {
	address uint64
	data    []byte
}

// eachSpan visits every span with the code of its sites, which starts at the first of them.
func (t *target) eachSpan(visit func(index int, span image.Span, code []byte) error) error {
	buffer := make([]byte, image.PageSize+2*image.SiteSize)
	for index, span := range t.table.Spans() {
		first := span.Sites[0]
		code := buffer[:span.Sites[len(span.Sites)-1]+image.SiteSize-first]
		if err := t.readMemory(code, uint64(first)+t.bias); err != nil {
			return err
		}
		for _, site := range span.Sites {
			if !t.table.Inspect(site, code[site-first:]).Intact {
				return fmt.Errorf("the code at %#x is not what was built, so something else has patched it: restart the program", uint64(site)+t.bias)
			}
		}
		if err := visit(index, span, code); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) State() (driver.State, error) {
	on, trapped := 0, false
	err := t.eachSpan(func(_ int, span image.Span, code []byte) error {
		for _, site := range span.Sites {
			state := t.table.Inspect(site, code[site-span.Sites[0]:])
			if trapped = trapped || state.Trapped; state.On {
				on++
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return driver.Mixed, err
	case on == len(t.table.Sites) && !trapped:
		return driver.On, nil
	case on == 0:
		return driver.Off, nil
	}
	return driver.Mixed, nil
}

func (t *target) Switch(on bool) (time.Duration, error) {
	writes, err := t.plan(on)
	if err != nil {
		return 0, err
	}
	return t.process.WhilePaused(func(threads []process.Thread) error {
		if on {
			if err := t.checkSegments(threads); err != nil {
				return err
			}
		}
		for _, w := range writes {
			if err := t.write(w); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *target) plan(on bool) (writes []write, err error) {
	const mostBytes, mostWrites = 512 << 20, 1 << 18
	planned := 0
	err = t.eachSpan(func(index int, span image.Span, code []byte) error {
		if planned += span.Size; planned > mostBytes || len(writes) > mostWrites {
			return image.ErrDamaged
		}
		first := span.Sites[0]
		for _, site := range span.Sites {
			if on && t.table.Inspect(site, code[site-first:]).Trapped {
				return fmt.Errorf("a debugger or a uprobe has a breakpoint on the site at %#x, which would not count: remove it and try again", uint64(site)+t.bias)
			}
		}
		cut := func(start image.Address, size int) write {
			return write{uint64(start) + t.bias, append([]byte(nil), code[start-first:][:size]...)}
		}
		setAll := func(on bool) {
			for _, site := range span.Sites {
				form := image.Form(site, on)
				copy(code[site-first+1:], form[1:]) // not over a breakpoint
			}
		}
		// Writing a byte's own value changes nothing, but takes the page's copy out of the pause.
		if err := t.write(cut(span.Start, 1)); err != nil {
			return err
		}
		setAll(false)
		asBuilt := crc32.ChecksumIEEE(code[span.Start-first:][:span.Size]) == t.table.Checksums[index]
		setAll(on)
		if asBuilt {
			writes = append(writes, cut(span.Start, span.Size))
			return nil
		}
		// Someone's breakpoint lies between the sites. Writing it back just after they
		// removed it would kill the process, so only the sites' own bytes are written.
		for _, site := range span.Sites {
			writes = append(writes, cut(image.Switched(site), image.SwitchedSize))
		}
		return nil
	})
	return writes, err
}

func (t *target) write(w write) error {
	n, err := unix.Pwrite(int(t.memory.Fd()), w.data, int64(w.address))
	switch {
	case errors.Is(err, unix.EIO):
		return fmt.Errorf("the kernel forbids writing to its code (%w): boot with proc_mem.force_override=always, or use `branchd run`", err)
	case err == nil && n == 0:
		return process.ErrExited
	}
	return err
}

// checkSegments makes sure that no site would write outside the region. A thread's
// GS base points at a slab, or is 0 before it has one, unless the program sets it too.
func (t *target) checkSegments(threads []process.Thread) error {
	for _, thread := range threads {
		base, err := thread.GSBase()
		if err != nil {
			return err
		}
		offset := base + uint64(t.table.Counters) + t.bias - (t.head.Self + image.PageSize)
		if base != 0 && (offset%t.head.SlabSize != 0 || offset/t.head.SlabSize >= uint64(t.head.Slabs)) {
			return fmt.Errorf("thread %d uses the GS register for itself, and counters need it: build this program with plain `go`", thread)
		}
	}
	return nil
}
