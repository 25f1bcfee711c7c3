package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"unsafe"
)

const debug = false

var several = len(os.Args) > 1 && len(os.Args[1]) > 0 // want: and 0 1

var sign = func(n int) int {
	if n < 0 { // want: if 1 0
		return -1
	}
	return 1
}

type truth bool

func either[T ~bool](a, b T) T { return a || b } // want: or 1 1

// Names that a rewriter might reach for are taken.
func shadows() int {
	type uint64 string
	true, false, runtime := 1, 2, 3
	for n := 0; n < 2 && true < false; n++ { // want: loop 2 1; and 2 1
		runtime++
	}
	return runtime + len(uint64("x"))
}

func labels(rows [][]int) (sum int) {
search:
	for _, row := range rows { // want: range 2 0
		for i := 0; i < len(row); i++ { // want: loop 3 1
			switch { // want: switch 1 1 1
			case row[i] < 0:
				break search
			case row[i] == 0:
				break
			default:
				sum += row[i]
			}
		}
	}
again:
	for sum < 10 { // want: loop 2 0
		if sum++; sum%2 == 0 { // want: if 1 1
			goto again
		}
		break again
	}
	return sum
}

func fallen(n int) (trail string) {
	for range 2 { // want: range 6 3
		switch n { // want: switch 2 2 2
		case 0:
			if trail == "" { // want: if 1 1
				goto next
			}
			break
		next:
			fallthrough
		case 1:
			trail += "x"
		}
	}
	return trail
}

func oneLine(a, b bool) int { if a {return 1}else if b{return 2};for a{break};switch{};return 3 } // want: if 1 2; if 1 1; loop 0 1

func where() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprint(file[len(file)-len("corners.go"):], ":", line)
}

func _() {
	if debug {
		panic("never compiled")
	}
}

func main() {
	const wide = math.MaxInt > math.MaxInt32 && math.MinInt < 0
	var pair *[2]bool
	var lengths [len([1]bool{several && several})]int
	for range [1]bool{pair[0] && pair[1]} { // want: range 1 1
		fmt.Println(wide, lengths, unsafe.Sizeof(several || several), math.Pi > 3 || math.E > 3)
	}
	if debug && several && !several { // want: if 0 1; and 0 1; and 0 1
		fmt.Println("dead")
	}
	var named truth = sign(-4) < 0 && !truth(several) // want: and 1 0
	fmt.Println(named, either(named, false), either(false, true), shadows())
	fmt.Println(labels([][]int{{1, 0}, {-1}}), fallen(0), fallen(1), fallen(2))
	fmt.Println(oneLine(true, true), oneLine(false, true), oneLine(false, false))
	if several || // want: if 1 0; or 1 0
		where() != "" {
		fmt.Println(where())
	}
//line elsewhere/corners.go:500
	if !several { // want: if 1 0
		fmt.Println(where())
	}
}
