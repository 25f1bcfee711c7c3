package debuginfod

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

const id = "abcdef01"

func debugFile(t *testing.T) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "debug")
	build := exec.Command(testenv.NeedProgram(t, "gcc"), "-shared", "-nostdlib", "-Wl,--build-id=0x"+id, "-o", path, "-xc", "/dev/null")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func serve(t *testing.T, handle http.HandlerFunc) (url string) {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func client(cache string, urls ...string) *Client {
	variables := map[string]string{"DEBUGINFOD_URLS": strings.Join(urls, " "), "DEBUGINFOD_CACHE_PATH": cache, "DEBUGINFOD_MAXSIZE": "100000"}
	return New(func(name string) string { return variables[name] })
}

func fetch(c *Client) error {
	_, _ = c.Open(id) // the second gives the outcome
	c.Wait()
	file, err := c.Open(id)
	file.Close()
	return err
}

func TestNoClientWithoutURLs(t *testing.T) {
	if client(t.TempDir()) != nil || FromEnvironment() != nil {
		t.Error("there is a client")
	}
}

func TestAFileComesOnceAndInTheBackground(t *testing.T) {
	content, cache, proceed := debugFile(t), t.TempDir(), make(chan struct{})
	var requests atomic.Int32
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if <-proceed; r.URL.Path == "/buildid/"+id+"/debuginfo" {
			_, _ = w.Write(content)
		}
	})
	c := client(cache, serve(t, http.NotFound), url+"/")
	for range 2 {
		if _, err := c.Open(id); !errors.Is(err, ErrPending) {
			t.Errorf("while the server waits: %v", err)
		}
	}
	close(proceed)
	if err := errors.Join(fetch(c), fetch(client(cache, url))); err != nil || requests.Load() != 1 {
		t.Errorf("%d requests: %v", requests.Load(), err)
	}
	if got, err := os.ReadFile(filepath.Join(cache, id, "debuginfo")); !bytes.Equal(got, content) {
		t.Errorf("the cache has %d bytes of %d: %v", len(got), len(content), err)
	}
	if _, err := c.Open("../" + filepath.Base(cache) + "/" + id); !errors.Is(err, ErrNotFound) {
		t.Errorf("a path as an id gives %v", err)
	}
}

func TestAMissIsRememberedForAWhile(t *testing.T) {
	var requests atomic.Int32
	cache, url := t.TempDir(), serve(t, func(w http.ResponseWriter, r *http.Request) { requests.Add(1); http.NotFound(w, r) })
	for i, want := range []int32{1, 1, 2} {
		if i == 2 {
			_ = os.Chtimes(filepath.Join(cache, id, "debuginfo"), time.Time{}, time.Now().Add(-retryAfter)) // or the count shows it
		}
		if err := fetch(client(cache, url)); !errors.Is(err, ErrNotFound) || requests.Load() != want {
			t.Errorf("client %d: %d requests, want %d: %v", i, requests.Load(), want, err)
		}
	}
}

func TestABadServerLeavesNothingInTheCache(t *testing.T) {
	content := debugFile(t)
	send := func(body []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }
	}
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for want, handle := range map[string]http.HandlerFunc{
		"another file":      send(bytes.ReplaceAll(content, []byte("\xab\xcd\xef\x01"), []byte("else"))),
		"over 100000 bytes": send(append(content, make([]byte, 100000)...)),
		"status 503":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"broke off": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99999")
			_, _ = w.Write(content)
		},
		"was silent": hang,
		"took over":  hang,
	} {
		cache := t.TempDir()
		c := client(cache, serve(t, handle)+"/secret")
		switch want {
		case "was silent":
			c.patience = time.Millisecond
		case "took over":
			c.maxTime = time.Millisecond
		}
		err := fetch(c)
		if left, _ := os.ReadDir(cache); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || len(left) > 0 {
			t.Errorf("%s: got %v, and the cache has %v", want, err, left)
		}
	}
}
