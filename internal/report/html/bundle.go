package html

import (
	"embed"
	"fmt"
	"path"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

//go:embed scripts/*.js styles/*.css
var assets embed.FS

// bundle joins an embedded script or style sheet with those that it imports. A page that
// is one file cannot import, and branchd carries esbuild anyway, so this needs no build
// step. esbuild also sees to it that the result cannot end its element.
func bundle(entry string) (string, error) {
	embedded := api.Plugin{Name: "embedded", Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: "."}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			return api.OnResolveResult{Path: path.Join(path.Dir(args.Importer), args.Path), Namespace: "branchd"}, nil
		})
		build.OnLoad(api.OnLoadOptions{Filter: "."}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			content, err := assets.ReadFile(args.Path)
			loader := api.LoaderJS
			if strings.HasSuffix(args.Path, ".css") {
				loader = api.LoaderCSS
			}
			return api.OnLoadResult{Contents: new(string(content)), Loader: loader}, err
		})
	}}
	result := api.Build(api.BuildOptions{
		EntryPoints: []string{entry}, Bundle: true, Format: api.FormatIIFE, Plugins: []api.Plugin{embedded},
		AbsWorkingDir: "/", LogLevel: api.LogLevelSilent,
	})
	if len(result.Errors) > 0 {
		return "", fmt.Errorf("branchd's own %s is broken: %s", entry, strings.Join(api.FormatMessages(result.Errors, api.FormatMessagesOptions{}), ""))
	}
	return string(result.OutputFiles[0].Contents), nil
}
