package wrapper

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestFollow(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"start":      "#!/bin/sh\nset -eu\ncd \"$(dirname \"$0\")\"\nexport A=1\nexec env B=\"$A\" \"$HOME/bin/bun\" main.ts",
		"entrypoint": "#!/usr/bin/env bash\nif [ -d data ]; then chown app data; fi\nexec \"$@\"",
		"drop":       "#!/bin/sh\nif [ -n \"$APP\" ]; then set -- gosu \"$APP\" \"$@\"; fi\nexec \"$@\"",
		"jail":       "#!/bin/sh\nchroot /jail /usr/bin/node main.js &\nwait",
		"outer":      "#!/bin/sh\n./jail\necho done",
		"chores":     "#!/bin/sh\nsudo mkdir \"$OUT\"\nnpm test",
		"cli":        "#!/usr/bin/env -S bun run\nchroot('/')",
		"python":     "#!/usr/bin/python3\n",
		"itself":     "#!/bin/sh\n./itself; ./itself",
		"broken":     "#!/bin/sh\nif",
	} {
		if err := os.WriteFile(name, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := syscall.Mkfifo("pipe", 0o700); err != nil {
		t.Fatal(err)
	}
	opaque := Route{Opaque: true}
	for command, want := range map[string]Route{
		"node,chroot":                        {},
		"./cli":                              {},
		"./start":                            {},
		"bash,-e,start":                      {},
		"tini,--,./entrypoint,bun,main.ts":   {},
		"sh,-c,cd app && timeout 5s bun a":   {},
		`sh,-c,exec "$@",sh,bun`:             {},
		"./entrypoint,./python":              opaque,
		"./chores":                           opaque,
		"./itself":                           opaque,
		"./broken":                           opaque,
		"sh,pipe":                            opaque,
		"sh,-c,$START":                       opaque,
		"unshare,--mount,bun":                opaque,
		"./drop,bun":                         {NewUser: "gosu", Opaque: true},
		"sh,-c,su app -c 'node a' & wait":    {NewUser: "su", Opaque: true},
		"sudo,-E,chroot,/jail,/start":        {NewUser: "sudo", NewRoot: "chroot", Opaque: true},
		"env,A=1,/usr/sbin/chroot,/jail,/go": {NewRoot: "chroot", Opaque: true},
		"unshare,-r,--root=/jail,node":       {NewRoot: "unshare", Opaque: true},
		"./outer":                            {NewRoot: "chroot", Opaque: true},
	} {
		got := Follow(strings.Split(command, ","))
		if got.NewRoot != want.NewRoot || got.NewUser != want.NewUser || got.Opaque != want.Opaque {
			t.Errorf("%s: got %+v, want %+v", command, got, want)
		}
	}
}
