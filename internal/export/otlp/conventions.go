package otlp

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/slim/otlp/resource/v1"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/internal/export/spool"
)

// conventional has the names of labels in OpenTelemetry's semantic conventions. Others keep their own.
var conventional = map[string]string{
	export.ServiceLabel: "service.name", "host": "host.name", "container": "container.id",
	"pod": "k8s.pod.name", "pod_uid": "k8s.pod.uid", "namespace": "k8s.namespace.name",
}

// resource describes a part's process. Labels override what is given, but for the host and a service that is only a guess.
func resource(p spool.Part, given map[string]string) *resourcepb.Resource {
	values := map[string]*commonpb.AnyValue{}
	set := func(key, value string) {
		if value != "" {
			values[key] = stringValue(value)
		}
	}
	for key, value := range given {
		set(key, value)
	}
	for label, value := range p.Labels {
		set(cmp.Or(conventional[label], label), value)
	}
	set("host.name", given["host.name"])
	if p.ServiceGuessed {
		set("service.name", given["service.name"])
	}
	if p.Executable != "" {
		set("process.executable.path", p.Executable)
		set("process.executable.name", path.Base(p.Executable))
	}
	values["process.pid"] = &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(p.PID)}}
	r := &resourcepb.Resource{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		r.Attributes = append(r.Attributes, &commonpb.KeyValue{Key: key, Value: values[key]})
	}
	return r
}

// javaScriptType tells Bun's engine, for which the conventions have no name, from V8.
func javaScriptType(executable string, mappings []*profile.Mapping) string {
	isBun := func(file string) bool { return strings.TrimSuffix(path.Base(file), ".exe") == "bun" }
	if isBun(executable) || slices.ContainsFunc(mappings, func(m *profile.Mapping) bool { return isBun(m.File) }) {
		return "javascriptcore"
	}
	return "v8js"
}

// frameType is a value of profile.frame.type, or "" where a location does not show what made its code.
func frameType(l *profile.Location, javaScript string) string {
	var function profile.Function
	if len(l.Line) > 0 {
		function = *l.Line[len(l.Line)-1].Function // into which the others were inlined
	}
	var mapped string
	if l.Mapping != nil {
		mapped = l.Mapping.File
	}
	switch {
	case mapped == "[kernel.kallsyms]" || function.Name == branch.KernelFrame:
		return "kernel"
	case strings.HasPrefix(function.Name, "py::"):
		return "cpython"
	case strings.HasPrefix(function.Filename, "node:"):
		return javaScript
	}
	switch path.Ext(function.Filename) {
	case ".go":
		return "go"
	case ".rs":
		return "rust"
	case ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx":
		return javaScript
	case ".c", ".h", ".cc", ".cpp", ".cxx", ".hpp":
		return "native"
	}
	if mapped == "[vdso]" || strings.HasPrefix(mapped, "/") && !strings.HasPrefix(mapped, "/memfd:") || strings.HasPrefix(function.Name, "[jump ") {
		return "native"
	}
	return ""
}
