package instrument

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
	"github.com/branchd/branchd/internal/sourcemap"
)

// runs reports whether a runtime can take a source as it is.
func (t Types) runs(source []byte, d syntax.Dialect) bool {
	switch {
	case t == TypesAll || d == syntax.Dialect{}:
		return true
	case t == TypesNone || d.JSX:
		return false
	}
	return erasable(source, d)
}

var (
	// These begin a statement or a class member that makes code out of TypeScript.
	generates = regexp.MustCompile(`^(export\s+(default\s+)?)?(@|(const\s+)?enum\s|import\s+[\w$]+\s*=[^=]|(static\s+)?accessor\s+[\w$#])|^export\s*=`)
	namespace = regexp.MustCompile(`^(export\s+)?(namespace|module)\s+[\w$]`)
	// A namespace of nothing but these is erased.
	typeOnly = regexp.MustCompile(`^(export\s+)?(type|interface|declare)\s`)
	// decorated matches the text before a method that has a decorator.
	decorated         = regexp.MustCompile(`(?m:^|[{};])[ \t]*@[\w$.]+(\(.*\))?\s+$`)
	parameterProperty = regexp.MustCompile(`^[\w\s]*constructor\s*\((?s:.*,)?(\s|//.*|/\*(?s:.*?)\*/)*(public|private|protected|readonly|override)\s+[\w$]`)
)

// erasable reports whether blanking out a source's types leaves JavaScript. What it wrongly
// lets pass, the runtime refuses just as it would without branchd.
func erasable(source []byte, d syntax.Dialect) bool {
	outline, err := rewrite.Survey(source, d)
	if err != nil {
		return true
	}
	const lead = 200 // bytes, enough for any modifiers
	inNamespace := 0
	for _, s := range outline.Statements {
		switch text := source[s.Start:min(s.End, s.Start+lead)]; {
		case generates.Match(text):
			return false
		case namespace.Match(text):
			inNamespace = max(inNamespace, s.End)
		case s.Start < inNamespace && text[0] != '{' && !typeOnly.Match(text):
			return false
		}
	}
	return !slices.ContainsFunc(outline.Points, func(p rewrite.Point) bool {
		if p.Kind != rewrite.Function {
			return false
		}
		head := source[p.Offset:p.Anchors[2]]
		return decorated.Match(source[max(p.Offset-lead, 0):p.Offset]) || bytes.Contains(head[:min(len(head), lead)], []byte("constructor")) && parameterProperty.Match(head)
	})
}

var relativeConfig = regexp.MustCompile(`"extends"\s*:\s*\[?\s*"(\.[^"]*)"`)

// otherConfig matches a base that lies in a package, and a list of bases.
var otherConfig = regexp.MustCompile(`"extends"\s*:\s*(\[|"[^.])`)

// dependOnConfig notes the files from which esbuild takes its options.
func (j *job) dependOnConfig() {
	const maxConfig, mostBases = 1 << 20, 8
	for folder := filepath.Dir(j.Path); ; folder = filepath.Dir(folder) {
		for _, name := range []string{"tsconfig.json", "jsconfig.json"} {
			path := filepath.Join(folder, name)
			config, err := j.read(path, maxConfig)
			if err != nil {
				continue
			}
			for range mostBases {
				j.result.Volatile = j.result.Volatile || otherConfig.Match(config)
				if base := relativeConfig.FindSubmatch(config); base != nil {
					path = filepath.Join(filepath.Dir(path), strings.TrimSuffix(string(base[1]), ".json")+".json")
					config, _ = j.read(path, maxConfig)
				}
			}
			return
		}
		if folder == filepath.Dir(folder) {
			return
		}
	}
}

// transpile makes JavaScript of a file's code, with each token on the line that it had.
func transpile(path string, code []byte, d syntax.Dialect) ([]byte, error) {
	loader := map[syntax.Dialect]api.Loader{
		{TypeScript: true}: api.LoaderTS, {JSX: true}: api.LoaderJSX, {TypeScript: true, JSX: true}: api.LoaderTSX,
	}[d]
	// esbuild would follow a link to a map, and give lines in some other file.
	if link, linked := sourcemap.FindLink(code); linked {
		code = slices.Concat(code[:link.Start], code[link.End:])
	}
	// Unlike Transform, Build finds the nearest tsconfig.json and follows its "extends".
	built := api.Build(api.BuildOptions{
		EntryPoints: []string{path},
		Plugins: []api.Plugin{{Name: "branchd", Setup: func(build api.PluginBuild) {
			build.OnLoad(api.OnLoadOptions{Filter: ".*"}, func(api.OnLoadArgs) (api.OnLoadResult, error) {
				return api.OnLoadResult{Contents: new(string(code)), Loader: loader}, nil
			})
		}}},
		AbsWorkingDir:    filepath.Dir(path),
		Outfile:          path + ".js", // not written
		Platform:         api.PlatformNode,
		Supported:        map[string]bool{"decorators": false, "using": false},
		Charset:          api.CharsetUTF8,
		MinifyWhitespace: true,
		LegalComments:    api.LegalCommentsNone,
		Sourcemap:        api.SourceMapExternal,
		SourcesContent:   api.SourcesContentExclude,
		LogLevel:         api.LogLevelSilent,
	})
	if len(built.Errors) > 0 {
		problem := built.Errors[0]
		if at := problem.Location; at != nil {
			return nil, fmt.Errorf("it cannot be transpiled: %s:%d: %s", at.File, at.Line, problem.Text)
		}
		return nil, fmt.Errorf("it cannot be transpiled: %s", problem.Text)
	}
	outputs := map[string][]byte{}
	for _, file := range built.OutputFiles {
		outputs[filepath.Ext(file.Path)] = file.Contents
	}
	m, err := sourcemap.Parse(outputs[".map"])
	if err != nil {
		return nil, err
	}
	return layOut(outputs[".js"], m.Segments), nil
}
