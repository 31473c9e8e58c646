package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
)

type watchFlags struct {
	sources  sourceFlags
	output   outputFlags
	recorder rmemdiag.Recorder
	listen   string
	redact   bool
}

func newWatchCommand() *cobra.Command {
	var w watchFlags
	cmd := &cobra.Command{
		Use:   "watch [SOURCE...] -o FILE",
		Short: "Record a server, and capture what is behind each incident",
		Long: `Watch reads INFO each second and samples the keys now and then. When memory or a buffer jumps,
keys are evicted, writes are refused or the server forks, it at once captures the clients, families
and big keys. Every command takes the recording as a SOURCE, even while it is being written.

It runs until it is stopped, through restarts, failovers and resharding. On a terminal it shows the
state and the events; otherwise it prints a line for each event. An earlier recording is added to.

A SOURCE is a server, as for check. Given a recording and --redact, it writes a redacted copy.`,
		Example: `  rmemdiag watch redis://cache-1:6379 -o night.rec
  rmemdiag check night.rec --at 03:12
  rmemdiag watch redis://cache-1:6379 -o cache-1.rec --listen 127.0.0.1:9877
  rmemdiag watch night.rec --redact -o public.rec`,
		RunE: func(cmd *cobra.Command, args []string) error { return w.run(cmd.Context(), args) },
	}
	flags, r := cmd.Flags(), &w.recorder
	flags.StringVarP(&w.output.path, "output", "o", "", "record to this `file`")
	cli.DurationFlag(flags, &r.For, "for", 0, "stop after this long")
	cli.DurationFlag(flags, &r.Interval, "interval", rmemdiag.DefaultInterval, "time between readings")
	r.MaxSize = rmemdiag.DefaultMaxSize
	cli.SizeFlag(flags, &r.MaxSize, "max-size", "keep the file under this size, by thinning old readings (default 256mb)")
	flags.StringVar(&w.listen, "listen", "", "serve Prometheus's /metrics at this `address`, such as 127.0.0.1:9877")
	flags.BoolVar(&w.redact, "redact", false, "hide key names, client names and addresses")
	w.sources.registerForWatching(cmd)
	return cmd
}

func (w *watchFlags) run(ctx context.Context, args []string) error {
	if w.redact && len(args) == 1 && args[0] != "-" && recording.MayBe(args[0]) {
		return w.copyRedacted(ctx, args[0])
	}
	switch r := w.recorder; {
	case w.output.path == "" && w.listen == "":
		return errors.New("say where to record with -o FILE, or serve only metrics with --listen ADDRESS")
	case w.output.path == "-":
		return errors.New("a recording is thinned in place, so it needs a file; give -o FILE")
	case r.Interval == 0 || r.MaxSize == 0:
		return errors.New("--interval and --max-size must be above zero")
	}
	if err := cmp.Or(checkExtension(w.output.path, ".rec"), w.output.checkPath()); err != nil {
		return err
	}
	defer w.sources.close()
	source, err := w.sources.open(ctx, args...)
	if err != nil {
		return err
	}
	r := w.recorder
	if r.Path, r.Log = w.output.path, os.Stdout; cli.IsTerminal(os.Stdout) {
		r.Screen, r.Log = os.Stdout, nil
	}
	if w.listen != "" {
		if r.Listener, err = listen(ctx, w.listen); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Metrics are at http://%s/metrics\n", r.Listener.Addr())
	}
	// It runs for months beside the server, and its heap is small: memory matters more than CPU.
	collectGarbageSooner(25)
	runsUntilStopped.Store(true)
	style := rmemdiag.Style{Color: os.Getenv("NO_COLOR") == "", Version: toolVersion()}
	return rmemdiag.Watch(ctx, source, r, rmemdiag.WithRedaction(w.redact), rmemdiag.WithStyle(style))
}

// listen takes a bare port for one on this machine alone, since the metrics hold key names.
func listen(ctx context.Context, address string) (net.Listener, error) {
	if _, err := strconv.Atoi(address); err == nil {
		address = "127.0.0.1:" + address
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w; give a free address of this machine, like 127.0.0.1:9877", err)
	}
	return listener, nil
}

func (w *watchFlags) copyRedacted(ctx context.Context, path string) error {
	from, _ := os.Stat(path)
	if to, err := os.Stat(w.output.path); w.output.path == "" || err == nil && os.SameFile(from, to) {
		return errors.New("say where to save the redacted copy with -o FILE, which must be another file")
	}
	if err := cmp.Or(checkExtension(w.output.path, ".rec"), w.output.checkPath()); err != nil {
		return err
	}
	return w.output.write(func(out io.Writer) error { return rmemdiag.RedactRecording(ctx, out, path) })
}
