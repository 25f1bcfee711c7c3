// Package branch is the vocabulary that branchd's packages share: decisions,
// outcomes, samples and the profile that holds them.
//
// It knows no kernel, no language and no file format, and imports nothing else
// of branchd.
package branch
