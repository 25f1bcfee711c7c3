package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

var (
	exactCycles  = flag.Int("exact-cycles", 30, "how often machine code is switched on and off in each target")
	exactKills   = flag.Int("exact-kills", 3, "how often branchd is killed while it counts machine code, for each target")
	exactServers = flag.Bool("exact-servers", false, "add redis, nginx, postgres, python3 and a Rust server to those targets")
	exactOther   = flag.String("exact-other", "", "add a `command` that answers each line of its input with one, for as long as all is well")
)

func targetsToHarm() map[string]func(*testing.T) loadedTarget {
	all := map[string]func(*testing.T) loadedTarget{
		"c++": func(t *testing.T) loadedTarget { return loadHostile(t, hostileCxx(t)) },
		"static": func(t *testing.T) loadedTarget {
			return loadHostile(t, exec.Command(buildUnprepared(t, "g++", "-O2", "-pthread", "-static", "hostile.cc")))
		},
	}
	for i, goCommand := range strings.Split(*goCommands, ",") {
		all[fmt.Sprint("go", i)] = func(t *testing.T) loadedTarget { return loadHostile(t, hostileGo(t, goCommand)) }
	}
	if *exactServers {
		all["redis"], all["nginx"], all["postgres"] = loadRedis, loadNginx, loadPostgres
		all["python3"] = func(t *testing.T) loadedTarget {
			return loadSquares(t, "/usr/bin/python3", unpreparedPrograms+"server.py")
		}
		all["rust"] = func(t *testing.T) loadedTarget {
			return loadSquares(t, buildUnprepared(t, "rustc", "-O", "--edition=2021", "server.rs"))
		}
	}
	if *exactOther != "" {
		all["other"] = func(t *testing.T) loadedTarget {
			s := startService(t, exec.Command("sh", "-c", "echo ready; exec "+*exactOther))
			verify := func() {
				if fmt.Fprintln(s.input); !s.output.Scan() {
					t.Fatal("it has ended")
				}
			}
			verify()
			return loadedTarget{s.cmd.Process.Pid, verify}
		}
	}
	return all
}

func TestExactHarmsNoTarget(t *testing.T) {
	all := targetsToHarm()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			target, random := all[name](t), rand.New(rand.NewPCG(1, 3))
			// Of a server with workers, it may be the parent or one of the last two.
			choose := func() int {
				if family := familyOf(target.pid); name == "nginx" || name == "postgres" {
					return []int{target.pid, family[len(family)-2], family[len(family)-1]}[random.IntN(3)]
				}
				return target.pid
			}
			t.Run("cycles", func(t *testing.T) { cycleExact(t, target, choose, random) })
			t.Run("kills", func(t *testing.T) { killExact(t, target, choose, random) })
			for _, pid := range familyOf(target.pid) {
				wantAsItWas(t, pid)
			}
		})
	}
}

// cycleExact keeps one set of engines, so that the plan is made once. Each cycle puts it in and takes it out.
func cycleExact(t *testing.T, target loadedTarget, choose func() int, random *rand.Rand) {
	options := record.Options{Engines: record.Engines()}
	for cycle := 0; cycle < *exactCycles && !t.Failed(); {
		p, err := process.Open(choose())
		if err != nil {
			continue // a worker has ended
		}
		recorder := record.New(p, options)
		if err := recorder.Start(record.Settings{Exact: true, NoSamples: true}); recorder.State().Counting {
			cycle++
		} else if _, ended := p.Readlink("exe"); ended == nil {
			t.Fatalf("cycle %d: %v", cycle, err)
		}
		if time.Sleep(time.Duration(random.Int64N(int64(8 * time.Millisecond)))); cycle%8 == 0 {
			recorder.Cut(record.Settings{Exact: true, NoSamples: true})(false)
			target.verify()
		}
		if recorder.Close(); cycle%8 == 1 {
			wantAsItWas(t, p.PID())
		}
		p.Close()
	}
	target.verify()
}

// killExact mostly strikes within one of the pauses, and now and then takes the guard too.
func killExact(t *testing.T, target loadedTarget, choose func() int, random *rand.Rand) {
	profile, striker := filepath.Join(openDir(t), "out.pb.gz"), buildUnprepared(t, "gcc", "striker.c")
	var slowest time.Duration
	midPauses := 0
	for kill := 0; kill < *exactKills && !t.Failed(); {
		pid := choose()
		cmd := command("", branchd, "attach", "--exact", "--no-children", "-F", "1", "-d", "100ms", "-o", profile, strconv.Itoa(pid))
		if random.IntN(4) == 0 {
			cmd.Args = append(cmd.Args, "--burst=50%")
		}
		wait := begin(t, cmd)
		strike := command("", striker, fmt.Sprint(pid), fmt.Sprint(1+random.IntN(4)), fmt.Sprint(random.IntN(50<<random.IntN(7))), fmt.Sprint(cmd.Process.Pid))
		withGuard, guard, midPause := random.IntN(4) == 0, 0, false
		if withGuard {
			strike.Args = append(strike.Args, "guard")
		}
		_, err := fmt.Sscan(succeed(t, strike), &guard, &midPause)
		check(t, err)
		struck := time.Now()
		if end := wait(); guard == 0 {
			t.Fatalf("it was not counted: %v", end)
		} else if end.status != 128+int(syscall.SIGKILL) {
			continue
		} else if kill++; midPause {
			midPauses++
		}
		if target.verify(); withGuard {
			eventually(t, "the guard's end", func() bool { return !strings.Contains(readOrEmpty(fmt.Sprintf("/proc/%d/cmdline", guard)), "guard") })
			succeed(t, command("", branchd, "counters", "off", strconv.Itoa(pid)))
		}
		slowly(t, "the process to be restored", func() bool {
			return differenceIn(pid) == "" && !strings.Contains(readOrEmpty(fmt.Sprintf("/proc/%d/cmdline", guard)), "guard")
		})
		if !withGuard {
			slowest = max(slowest, time.Since(struck))
		}
		target.verify()
	}
	t.Logf("%d kills fell in a pause. The guard was done within %v", midPauses, slowest)
}

func readOrEmpty(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}
