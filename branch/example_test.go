package branch_test

import (
	"fmt"
	"os"

	"github.com/branchd/branchd/branch"
)

// Only an exact zero shows that code did not run, and only in a whole run that it never did.
func ExampleDecision() {
	d := branch.Decision{
		Line: 12, Column: 2, Kind: "if", Text: "err != nil", Evidence: branch.Exact,
		Outcomes: []branch.Outcome{{Name: "true", Count: 0}, {Name: "false", Count: 4096}},
	}
	for _, o := range d.Outcomes {
		if o.Count == 0 && d.Evidence == branch.Exact {
			fmt.Printf("line %d: %s was not seen to be %s\n", d.Line, d.Text, o.Name)
		}
	}
	// Output: line 12: err != nil was not seen to be true
}

// A remedy travels with its error, and comes apart again in the note.
func ExampleNoteCode_Notef() {
	err := branch.WithRemedy(os.ErrPermission, "use sudo")
	note := branch.NoEBPF.Notef("cannot load eBPF: %v", err)

	fmt.Println(note)
	fmt.Printf("%s | %s | %s\n", note.Code, note.Cause, note.Remedy)
	// Output:
	// cannot load eBPF: permission denied: use sudo
	// no_ebpf | cannot load eBPF: permission denied | use sudo
}
