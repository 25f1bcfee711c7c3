package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/internal/daemon"
	"github.com/branchd/branchd/internal/daemon/config"
)

func newServeCommand() *cobra.Command {
	flags := config.Flags{}
	var check bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Profile chosen processes continuously, and any process on request",
		Long: `Profile the selected processes in back-to-back windows, as they start and end, and
write the profiles to a folder or push them to Pyroscope or by OTLP. Serve profiles,
targets and metrics over HTTP. With no selector, nothing is profiled until asked.

A process is selected if it meets every kind of selector that is given, each by any
of its values. Every flag is also a variable, as BRANCHD_MAX_CPU is for --max-cpu,
and a key of the YAML file. Flags override variables, and those the file.
With --otlp-url, OpenTelemetry's variables give headers, certificates and attributes.

SIGHUP reloads the settings. SIGTERM restores every target and flushes every window.`,
		Example: `  sudo branchd serve --exe server --output-dir profiles
  sudo branchd report profiles/server

  sudo branchd serve --prepared --cgroup 'kubepods*' --push-url http://pyroscope:4040
  sudo branchd serve --exe server --otlp-url http://collector:4318

  sudo branchd serve --listen 127.0.0.1:7472 --token-file token
  go tool pprof "http://:$(cat token)@127.0.0.1:7472/debug/pprof/profile?pid=4242&seconds=10"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("%q is not a flag: select a process with --pid or --exe, and join a share to its flag, as in --burst=2%%", args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			// A log reader that has gone must not end the daemon with its targets switched on.
			signal.Ignore(syscall.SIGPIPE)
			ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			load := func() (*daemon.Settings, error) { return daemon.Load(flags) }
			settings, err := load()
			if err != nil {
				return usageError{err}
			}
			if check {
				for _, warning := range settings.Warnings {
					fmt.Fprintln(os.Stderr, "warning:", warning)
				}
				fmt.Println("the settings are valid")
				return nil
			}
			return daemon.Run(ctx, settings, hangups, load, slog.New(slog.NewTextHandler(os.Stderr, nil)))
		},
	}
	cmd.Flags().SortFlags = false
	for _, s := range config.Settings {
		short := map[string]string{"config": "c", "frequency": "F", "output-dir": "o"}[s.Name]
		cmd.Flags().VarPF(settingFlag{s, flags}, s.Name, short, s.Usage).NoOptDefVal = s.Bare
	}
	cmd.Flags().BoolVar(&check, "check", false, "check the settings, and exit")
	return cmd
}

// A settingFlag only gathers its values, which are applied anew at each reload.
type settingFlag struct {
	config.Setting
	given config.Flags
}

func (f settingFlag) String() string { return f.Default }

func (f settingFlag) Type() string {
	if f.Bare == "true" {
		return "bool"
	}
	return "value"
}

func (f settingFlag) Set(text string) error {
	f.given[f.Name] = append(f.given[f.Name], text)
	return nil
}
