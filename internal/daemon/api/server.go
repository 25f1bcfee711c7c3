// Package api is the daemon's HTTP interface: who may call, and the routes.
package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/daemon/watch"
)

// Settings are those that a reload can change.
type Settings struct {
	*config.Config
	certificate *tls.Certificate
}

// NewSettings reads the certificate, if there is one.
func NewSettings(c *config.Config) (*Settings, error) {
	s := &Settings{Config: c}
	if c.TLSCert != "" {
		certificate, err := loadCertificate(c)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w: give a certificate and its key in PEM form", err)
		}
		s.certificate = &certificate
	}
	return s, nil
}

func loadCertificate(c *config.Config) (tls.Certificate, error) {
	certificate, certificateErr := config.ReadFile(c.TLSCert)
	key, keyErr := config.ReadFile(c.TLSKey)
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// A Server answers on a Unix socket, on TCP, or on both.
type Server struct {
	settings  atomic.Pointer[Settings]
	log       *slog.Logger
	listeners []net.Listener
	http      *http.Server
	fleet     *watch.Fleet
	requests  quota
	scrapes   quota
}

// Listen opens the sockets. Callers wait there until Serve.
func Listen(settings *Settings, log *slog.Logger) (*Server, error) {
	s := &Server{log: log}
	s.Configure(settings)
	if settings.Socket != "" {
		l, err := listenUnix(settings.Socket)
		if err != nil {
			return nil, err
		}
		s.listeners = append(s.listeners, l)
	}
	if settings.Listen != "" {
		l, err := listenTCP(settings.Listen)
		if err != nil {
			s.Close()
			return nil, err
		}
		if settings.certificate != nil {
			l = tls.NewListener(l, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				return s.settings.Load().certificate, nil
			}})
		}
		s.listeners = append(s.listeners, l)
	}
	return s, nil
}

// Configure changes the token, the certificate and the limits.
func (s *Server) Configure(settings *Settings) { s.settings.Store(settings) }

type peerKey struct{}

// Serve answers in the background, until Close.
func (s *Server) Serve(fleet *watch.Fleet, m *metrics.Metrics) {
	s.fleet = fleet
	s.http = &http.Server{
		Handler:           promhttp.InstrumentHandlerCounter(m.Requests, s.routes(m)),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			if c, ok := c.(*countedConn); ok && c.peer != nil {
				return context.WithValue(ctx, peerKey{}, *c.peer)
			}
			return ctx
		},
	}
	for _, l := range s.listeners {
		s.log.Info("listening", "address", l.Addr().String())
		go func() {
			if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				s.log.Error("no longer listening", "address", l.Addr().String(), "error", err)
			}
		}()
	}
}

// Close gives the answers in hand a moment to go out, and closes the sockets.
func (s *Server) Close() {
	if s.http != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if s.http.Shutdown(ctx) != nil {
			s.http.Close()
		}
	}
	for _, l := range s.listeners {
		l.Close()
	}
}

// identify says who is calling: the kernel knows for a Unix socket, and TCP needs the token.
func (s *Server) identify(r *http.Request) (discover.Caller, error) {
	if peer, ok := r.Context().Value(peerKey{}).(discover.Caller); ok {
		return peer, nil
	}
	// `go tool pprof` can send only what a URL holds: a user, with or without a password.
	user, given, basic := r.BasicAuth()
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(rest)
	} else if basic && given == "" {
		given = user
	}
	// As hashes, so that the time tells nothing of the length either.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(s.settings.Load().Token))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || given == "" {
		return discover.Caller{}, refuse(http.StatusUnauthorized,
			"the token is missing or wrong: send `Authorization: Bearer TOKEN`, or use a URL like http://:TOKEN@host:port/")
	}
	return discover.Administrator, nil
}
