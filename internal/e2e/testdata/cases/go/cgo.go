package main

/*
#define LIMIT 3
static int twice(int n) { return 2 * n; }
static int first(void *p, _Bool set) { return set ? *(int *)p : 0; }
*/
import "C"

import (
	"fmt"
	"unsafe"
)

func main() {
	const small = C.LIMIT > 0 && C.LIMIT < 10
	values := []C.int{7}
	for n := C.int(0); n < C.LIMIT && C.twice(n) < 100; n++ { // want: loop 3 1; and 3 1
		if C.twice(n) == 2 || C.twice(n) == 4 { // want: if 2 1; or 2 1
			fmt.Println(C.first(unsafe.Pointer(&values[0]), n>0&&n<2), small && n > 1) // want: and 2 0; and 2 0
		}
	}
	defer C.first(unsafe.Pointer(&values[0]), len(values) > 1 || // want: or 1 0
		len(values) > 0)
}
