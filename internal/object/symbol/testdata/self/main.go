// Self prints what the runtime says of addresses all over its own text: a line for
// each, with the file offset and then the frames.
package main

import (
	"bufio"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strings"
)

func main() {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		panic(err)
	}
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	here := reflect.ValueOf(main).Pointer()
	for _, line := range strings.Split(string(maps), "\n") {
		var start, limit, offset uintptr
		var rights string
		fmt.Sscanf(line, "%x-%x %s %x", &start, &limit, &rights, &offset)
		for pc := start; start <= here && here < limit && pc < limit; pc += 97 {
			// A second address makes the runtime give the frames that pc is inlined in.
			frames := runtime.CallersFrames([]uintptr{pc + 1, 0})
			frame, more := frames.Next()
			// The runtime has no name for its first function, and moves off padding.
			if frame.Line <= 0 || frame.Function == "" || frame.PC != pc {
				continue
			}
			fmt.Fprint(out, pc-start+offset)
			for {
				start := reflect.ValueOf(frame).FieldByName("startLine").Int()
				fmt.Fprintf(out, "\t%s %s:%d %d", frame.Function, frame.File, frame.Line, start)
				if frame, more = frames.Next(); frame.Function == "" && !more {
					break
				}
			}
			fmt.Fprintln(out)
		}
	}
}
