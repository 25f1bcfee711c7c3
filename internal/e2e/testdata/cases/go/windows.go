package main; import "fmt"; func main() { for range 2 { say("é", true) } } // want: range 2 1

func say(s string, loud bool) {
	if s != "é" || loud { // want: if 2 0; or 2 0
		fmt.Println(`raw
text`)
	}
}