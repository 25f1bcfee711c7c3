package choose

import "testing"

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, file, function string
		want                    bool
	}{
		{"libz", "/usr/lib/libz.so.1.2.13", "", true},
		{"libz.so.1", "/usr/lib/libz.so.1.2.13", "", true},
		{"libz", "/usr/lib/libzstd.so.1", "", false},
		{"libc", "/lib/libc-2.31.so", "", true},
		{"/opt/**", "/opt/app/bin/server", "", true},
		{"parse", "", "parse.cold", true},
		{"parse", "", "parse(char const*)", true},
		{"parse", "", "parser", false},
		{"main.handle", "", "main.handle.func1", true},
		{"net", "", "net/http.Get", false},
		{"*.(*Server).Serve", "", "net/http.(*Server).Serve", true},
		{"ngx_http_*", "", "ngx_http_init", true},
	} {
		if got := c.file != "" && namesFile(c.file)(c.pattern) || namesFunction(c.pattern, c.function); got != c.want {
			t.Errorf("%q on %q: got %v", c.pattern, c.file+c.function, got)
		}
	}
	for function, want := range map[string]string{
		"main.main": "main", "net/http.(*conn).serve": "net/http", "gopkg.in/yaml%2ev3.Marshal": "gopkg.in/yaml.v3", "slices.Sort[go.shape.[]a/b.T]": "slices",
	} {
		if got := packageOf(function); got != want {
			t.Errorf("%s is in %q, not %q", function, got, want)
		}
	}
}
