package main

import _ "github.com/branchd/branchd/internal/testenv" // which unsets DEBUGINFOD_URLS
