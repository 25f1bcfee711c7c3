package pattern

import (
	"path"
	"strings"
	"testing"
)

func TestChooses(t *testing.T) {
	files := map[string]Subject{
		"main":     {Path: "/src/app/main.go", Name: "x.io/app/main.go", Package: "x.io/app", Own: true},
		"gen":      {Path: "/src/app/api/a.pb.go", Name: "x.io/app/api/a.pb.go", Package: "x.io/app/api", Own: true},
		"vendored": {Path: "/src/app/vendor/y.io/nats.go/n.go", Name: "y.io/nats.go/n.go", Package: "y.io/nats.go"},
		"http":     {Path: "/go/src/net/http/h.go", Name: "net/http/h.go", Package: "net/http", Standard: true},
	}
	for _, test := range []struct{ include, exclude, want string }{
		{"", "", "main gen"},
		{"", "*.pb.go", "main"},
		{"", "**/api/**", "main"},
		{"", "./api", "main"},
		{"", "./main.go", "gen"},
		{"./...", "", "main gen"},
		{"x.io/app", "", "main"},
		{"x.io/app/...", "", "main gen"},
		{"x.io/ap", "", ""},
		{"y.io/nats.go", "", "vendored"},
		{"work net/...", "", "main gen http"},
		{"all", "std", "main gen vendored"},
	} {
		set, err := New(strings.Fields(test.include), strings.Fields(test.exclude), "/src/app")
		var got []string
		for _, name := range []string{"main", "gen", "vendored", "http"} {
			if set.Chooses(files[name]) {
				got = append(got, name)
			}
		}
		if err != nil || strings.Join(got, " ") != test.want {
			t.Errorf("--include %q --exclude %q chose %q (%v), want %q", test.include, test.exclude, got, err, test.want)
		}
	}
}

func TestChoosesScripts(t *testing.T) {
	const root = "/usr/src/test-app"
	var files []Subject
	for _, name := range []string{"index.js", "src/a.js", "src/deep/b.js", "src/a.spec.js", "node_modules/dep/src/c.js"} {
		file := Subject{Path: root + "/" + name, Name: name, Root: root}
		for _, word := range []string{"node_modules", "spec"} {
			if strings.Contains(name, word) {
				file.Apart = append(file.Apart, []string{word, "test"})
			}
		}
		file.Own = file.Apart == nil
		files = append(files, file)
	}
	for _, test := range []struct{ include, exclude, want string }{
		{"src/**", "", "a.js b.js"},
		{"./src/**", "", "a.js b.js"},
		{"src", "", "a.js b.js"},
		{"./src/", "", "a.js b.js"},
		{"./...", "", "index.js a.js b.js"},
		{"**/*.js", "", "index.js a.js b.js"},
		{"test-app/index.js", "", "index.js"},
		{"", "src/**", "index.js"},
		{"src/*.spec.js", "", "a.spec.js"},
		{"work **/node_modules/dep/**", "deep/**", "index.js a.js c.js"},
		{"all", "", "index.js a.js b.js a.spec.js c.js"},
	} {
		set, err := New(strings.Fields(test.include), strings.Fields(test.exclude), root)
		var got []string
		for _, file := range files {
			if set.Chooses(file) {
				got = append(got, path.Base(file.Name))
			}
		}
		if err != nil || strings.Join(got, " ") != test.want {
			t.Errorf("--include %q --exclude %q chose %q (%v), want %q", test.include, test.exclude, got, err, test.want)
		}
	}
}
