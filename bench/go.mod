module github.com/branchd/branchd/bench

go 1.26.0

require (
	github.com/google/pprof v0.0.0-20261118010117-084b33a85f63
	github.com/yuin/goldmark v1.8.7
)
