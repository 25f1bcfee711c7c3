package post

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

func clientOf(t *testing.T, address string, private http.Header) *Client {
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return New(*u, nil, private, &tls.Config{}, time.Minute)
}

func TestNoTextShowsASecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		// The first would straddle the end of a quote.
		fmt.Fprint(w, "wrong ", token, " ", password, " ", r.URL, " ", r.URL.Query().Get("key"), " ", r.Header.Get("Api-Key"), strings.Repeat(".", 250), strings.Repeat(r.Header.Get("Api-Key"), 20))
	}))
	defer server.Close()
	withPassword := strings.Replace(server.URL, "//", "//user:SECRET1@", 1) + "/in?key=SECRET%2B2"
	clients := []*Client{
		clientOf(t, withPassword, http.Header{"Api-Key": {"SECRET3"}}),
		clientOf(t, server.URL, http.Header{"Authorization": {"Bearer SECRET4"}}),
		clientOf(t, server.URL, http.Header{"Authorization": {"Basic dXNlcjpTRUNSRVQ1"}}), // user:SECRET5
	}
	shows := func(text string) bool { return strings.Contains(text, "SE") || strings.Contains(text, "dXNl") }
	for _, c := range clients {
		a, err := c.Post(t.Context(), nil)
		if text := c.Quote(string(a.Body)); err != nil || !shows(string(a.Body)) || shows(text) || !strings.HasPrefix(text, "wrong xxxxx") {
			t.Errorf("%q became %q, %v", a.Body, text, err)
		}
	}
	server.Close()
	if _, err := clients[0].Post(t.Context(), nil); err == nil || shows(err.Error()) {
		t.Errorf("with no server: %v", err)
	}
	if u, _ := url.Parse(withPassword); Shown(*u) != server.URL+"/in" {
		t.Errorf("the address is shown as %s", Shown(*u))
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%v went elsewhere", r.Header) }))
	defer elsewhere.Close()
	for _, code := range []int{301, 302, 303, 307, 308} {
		server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, code))
		if a, err := clientOf(t, server.URL, http.Header{"Api-Key": {"secret"}}).Post(t.Context(), nil); err != nil || a.Code != code || a.Succeeded() {
			t.Errorf("%d: got %+v, %v", code, a, err)
		}
		server.Close()
	}
}

func TestWait(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 0, "7": 7 * time.Second, "-1": 0, "soon": 0, "99999999999999999999": longestWait,
		"Sun, 06 Nov 1994 08:50:30 GMT": 90 * time.Second, "Sun, 06 Nov 1994 08:00:00 GMT": 0, "Mon, 07 Nov 1994 08:00:00 GMT": longestWait,
	} {
		if got := (Answer{Header: http.Header{"Retry-After": {text}, "Date": {"Sun, 06 Nov 1994 08:49:00 GMT"}}}).Wait(); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
