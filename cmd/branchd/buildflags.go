package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/pprofexport"
)

// buildFlags say how counters are built into Go code.
type buildFlags struct {
	placement, weights string
	values             bool
}

func (f *buildFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.placement, "placement", "direct", "`WHERE` Go's counters go: direct, on every outcome, or tree, on as few as can be")
	cmd.Flags().StringVar(&f.weights, "weights", "", "with --placement tree, spare the paths that are hot in this profile `FILE`")
	cmd.Flags().BoolVar(&f.values, "values", false, "also record Go's dynamic types at interface calls and assertions, and loops' trip counts")
	_ = cmd.RegisterFlagCompletionFunc("placement", cobra.FixedCompletions([]string{"direct", "tree"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *buildFlags) options() (o golang.Options, err error) {
	o.Values = f.values
	switch o.Tree = f.placement == "tree"; {
	case !o.Tree && f.placement != "direct":
		return o, usagef("--placement is %q: give direct or tree", f.placement)
	case f.weights == "":
		return o, nil
	case !o.Tree:
		return o, usagef("--weights guides tree placement: add --placement tree")
	}
	file, err := os.Open(f.weights)
	if err != nil {
		return o, fmt.Errorf("--weights: %w: give a profile that branchd wrote, or leave the flag out", err)
	}
	defer file.Close()
	if o.Weights, err = pprofexport.Read(file); err != nil {
		err = fmt.Errorf("--weights %s: %w", f.weights, err)
	}
	return o, err
}
