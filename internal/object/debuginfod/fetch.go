package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
)

// Errors end up in profiles. So they name no URL, which may hold a secret, and no one file, so that many make one note.

const setCache = "set DEBUGINFOD_CACHE_PATH to a folder that branchd may write to"

var errNoCache = branch.WithRemedy(errors.New("debuginfod has no cache folder"), setCache)

// fetch asks each server in turn.
func (c *Client) fetch(id string) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), c.maxTime,
		branch.WithRemedy(fmt.Errorf("debuginfod took over %v", c.maxTime), "raise DEBUGINFOD_MAXTIME"))
	defer cancel()
	select {
	case c.turns <- struct{}{}:
		defer func() { <-c.turns }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	result := ErrNotFound
	for _, server := range c.servers {
		if err := c.fetchFrom(ctx, server, id); err == nil {
			return nil
		} else if errors.Is(result, ErrNotFound) {
			result = err
		}
	}
	if errors.Is(result, ErrNotFound) {
		_ = c.store(id, func(*os.File) error { return nil }) // else the next process asks again
	}
	return result
}

func (c *Client) fetchFrom(ctx context.Context, server, id string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.patience, func() {
		cancel(branch.WithRemedy(fmt.Errorf("a debuginfod server was silent for %v", c.patience), "check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT"))
	})
	defer silence.Stop()
	response, err := get(ctx, strings.TrimSuffix(strings.TrimRight(server, "/"), "/buildid")+"/buildid/"+id+"/debuginfo")
	if err == nil {
		defer response.Body.Close()
		body := watchedReader{response.Body, func() { silence.Reset(c.patience) }}
		err = c.store(id, func(file *os.File) error { return c.receive(file, body, response.ContentLength, id) })
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func get(ctx context.Context, address string) (*http.Response, error) {
	var response *http.Response
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err == nil {
		response, err = http.DefaultClient.Do(request)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err == nil && response.StatusCode != http.StatusOK {
		response.Body.Close()
		if response.StatusCode == http.StatusNotFound {
			return nil, ErrNotFound
		}
		err = fmt.Errorf("status %d", response.StatusCode)
	}
	if err != nil {
		return nil, branch.WithRemedy(fmt.Errorf("a debuginfod server failed (%w)", err), "check DEBUGINFOD_URLS")
	}
	return response, nil
}

type watchedReader struct {
	io.Reader
	progressed func()
}

func (r watchedReader) Read(into []byte) (int, error) {
	defer r.progressed()
	return r.Reader.Read(into)
}

// receive takes a body whose size was stated, or is -1.
func (c *Client) receive(file *os.File, body io.Reader, size int64, id string) (err error) {
	if size <= c.maxSize {
		if size, err = io.Copy(file, io.LimitReader(body, min(c.maxSize, 1<<62)+1)); err != nil {
			return fmt.Errorf("a download from debuginfod broke off: %w", withoutPath(err))
		}
	}
	if size > c.maxSize {
		return branch.WithRemedy(fmt.Errorf("a file from debuginfod is over %d bytes", c.maxSize), "raise DEBUGINFOD_MAXSIZE")
	}
	if headers, err := object.Open(file, size); err != nil || headers.DebugID() != id {
		return branch.WithRemedy(errors.New("a debuginfod server sent another file than was asked for"), "check DEBUGINFOD_URLS")
	}
	return nil
}

// store puts in the cache what write leaves in a file, unless it fails.
func (c *Client) store(id string, write func(*os.File) error) error {
	unwritable := func(err error) error {
		return branch.WithRemedy(fmt.Errorf("debuginfod's cache cannot be written (%w)", withoutPath(err)), setCache)
	}
	folder := filepath.Dir(c.pathOf(id))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return unwritable(err)
	}
	defer os.Remove(folder) // if it is empty
	file, err := os.CreateTemp(folder, "debuginfo.")
	if err != nil {
		return unwritable(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), c.pathOf(id)); err != nil {
		return unwritable(err)
	}
	return nil
}

func withoutPath(err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		return withPath.Err
	}
	return err
}
