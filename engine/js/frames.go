package js

// frameSettings returns what a runtime needs in NODE_OPTIONS and its environment for its frames to be named.
func frameSettings(string) (nodeOptions, env []string) { return nil, nil }
