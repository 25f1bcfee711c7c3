// Package post is the HTTP client that a spool's receivers share. It follows no redirect, and
// keeps credentials out of the texts that it gives. It knows no protocol above HTTP.
package post

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	longestAnswer = 64 << 10
	// longestWait keeps a wrong Retry-After, or a wrong clock, from stopping the pushes for good.
	longestWait = 5 * time.Minute
)

// A Client posts to one address. It is safe for concurrent use.
type Client struct {
	address string
	header  http.Header
	client  *http.Client
	hider   *strings.Replacer
}

// New makes no connection yet. The values in private are taken for secrets, as are the address's password and query.
func New(address url.URL, public, private http.Header, security *tls.Config, timeout time.Duration) *Client {
	header := http.Header{"User-Agent": {"branchd"}}
	var secrets []string
	for name, values := range private {
		header[name], secrets = values, append(secrets, values...)
	}
	for name, values := range public {
		header[name] = values
	}
	if password, set := address.User.Password(); set || address.User != nil {
		secrets = append(secrets, "Basic "+base64.StdEncoding.EncodeToString([]byte(address.User.Username()+":"+password)))
	}
	secrets = append(secrets, address.RawQuery)
	for _, values := range address.Query() {
		secrets = append(secrets, values...)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxResponseHeaderBytes = longestAnswer
	transport.TLSClientConfig = security
	return &Client{address: address.String(), header: header, hider: hiderOf(secrets), client: &http.Client{
		Transport: transport, Timeout: timeout,
		// Following one could take the credentials elsewhere, or turn the push into a GET, whose success would mean nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// hiderOf also hides what a server may quote of a secret: the token after its scheme, or the two halves of basic authentication.
func hiderOf(secrets []string) *strings.Replacer {
	for _, secret := range secrets {
		scheme, token, _ := strings.Cut(secret, " ")
		secrets = append(secrets, token)
		if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
			user, password, _ := strings.Cut(string(pair), ":")
			secrets = append(secrets, cmp.Or(password, user))
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // as one may begin another
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= 4 { // a shorter one guards nothing, and is part of many a word
			pairs = append(pairs, secret, "xxxxx")
		}
	}
	return strings.NewReplacer(pairs...)
}

// Shown is an address without the parts that may be secret.
func Shown(address url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

// Quote makes a server's text fit for a log.
func (c *Client) Quote(text string) string {
	return fmt.Sprintf("%.300s", strings.TrimSpace(c.hider.Replace(text)))
}

// Close drops idle connections.
func (c *Client) Close() { c.client.CloseIdleConnections() }

// An Answer is a server's response.
type Answer struct {
	Code   int
	Header http.Header
	// Body may be cut short.
	Body []byte
}

// Post tries once. An error means that no answer came.
func (c *Client) Post(ctx context.Context, body []byte) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address, bytes.NewReader(body))
	var response *http.Response
	if err == nil {
		request.Header, request.Host = c.header.Clone(), c.header.Get("Host")
		response, err = c.client.Do(request)
	}
	if withAddress := (*url.Error)(nil); errors.As(err, &withAddress) {
		err = withAddress.Err
	}
	if err != nil {
		return Answer{}, errors.New(c.Quote(err.Error()))
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, longestAnswer)) // the status says enough
	return Answer{response.StatusCode, response.Header, text}, nil
}

// Status is such as "404 Not Found", in none of the server's own words.
func (a Answer) Status() string {
	return strings.TrimSpace(fmt.Sprint(a.Code, " ", http.StatusText(a.Code)))
}

// Is reports whether the body has a media type.
func (a Answer) Is(mediaType string) bool {
	return strings.HasPrefix(strings.ToLower(a.Header.Get("Content-Type")), mediaType)
}

// Succeeded is false for a web page, such as a proxy's that asks for a login.
func (a Answer) Succeeded() bool { return a.Code/100 == 2 && !a.Is("text/html") }

// Wait is what Retry-After asks for, in seconds or by a date, or else 0.
func (a Answer) Wait() time.Duration {
	text := a.Header.Get("Retry-After")
	if date, err := http.ParseTime(text); err == nil {
		now, err := http.ParseTime(a.Header.Get("Date")) // by the server's own clock
		if err != nil {
			now = time.Now()
		}
		return min(max(date.Sub(now), 0), longestWait)
	}
	seconds, _ := strconv.ParseUint(text, 10, 32) // 0 if it is no number, and the largest if it is too large
	return min(time.Duration(seconds)*time.Second, longestWait)
}
