//go:build amd64

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
)

var (
	exactSeeds     = flag.Uint64("exact-seeds", 4, "how many random programs to single-step and count exactly")
	exactFirstSeed = flag.Uint64("exact-first-seed", 0, "the first of those")
)

// randomBuild gives a compiler and its flags. Each 8 seeds from 0 on have both compilers at all four levels.
func randomBuild(seed uint64) (words []string, throws bool) {
	kinds := []struct {
		gcc, clang, flags string
	}{
		{"gcc", "clang-14", "-fPIE -pie"},
		{"g++", "clang++-14", "-fPIE -pie -s"},
		{"musl-gcc", "clang-14", "-static"},
		{"gcc", "clang-14", "-fno-pic -no-pie -s"},
		{"g++", "clang++-14", "-fno-pic -no-pie -g"},
		{"gcc", "clang-14", "-fPIE -pie -march=native"},
		{"musl-gcc", "clang-14", "-fPIE -pie -fcf-protection"},
		{"g++", "clang++-14", "-fPIE -pie -fno-plt -ffunction-sections"},
		{"gcc", "clang-14", "-static-pie -fPIE -s"},
	}
	kind := kinds[seed%uint64(len(kinds))]
	compiler := []string{kind.gcc, kind.clang}[seed%2]
	return append([]string{compiler, fmt.Sprint("-O", []int{2, 0, 3, 1}[(seed+seed/4)%4]), "-w", "-I."}, strings.Fields(kind.flags)...), kind.gcc == "g++"
}

func TestExactRandomProgramsAgreeWithStepping(t *testing.T) {
	for seed := *exactFirstSeed; seed < *exactFirstSeed+*exactSeeds; seed++ {
		words, throws := randomBuild(seed)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Log(words)
			g := &cGenerator{Rand: rand.New(rand.NewPCG(seed, 0)), throws: throws, leavesFaults: seed%3 != 0, subtractsLabels: seed%5 == 4, functions: 8}
			source := filepath.Join(openDir(t), map[bool]string{false: "random.c", true: "random.cc"}[throws])
			writeFile(t, source, g.program())
			p := compileStepped(t, words[0], append(words[1:], source)...)
			if strings.Contains(strings.Join(words, " "), "-static") {
				p.share = 0.5 // much of a C library makes system calls
				p.fixLayout(t)
			}
			if g.subtractsLabels {
				p.share = 0
			}
			p.wantAlike(t, []string{"run", "attach"}[(seed+seed/2)%2])
		})
	}
}
