package discover

import (
	"cmp"
	"io"
	"maps"
	"path"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/internal/process"
)

// ServiceLabel is the name under which Pyroscope expects the service.
const ServiceLabel = export.ServiceLabel

// Labels names a process. What it tells of itself is overridden by the settings, and those by its rule.
// guessed says that none of them named the service.
func Labels(p *process.Process, c *config.Config, rule config.Rule) (labels map[string]string, guessed bool) {
	environment := environ(p)
	labels = cgroupLabels(cgroups(p))
	if labels["pod_uid"] != "" {
		labels["pod"], labels["namespace"] = environment["HOSTNAME"], namespace(p)
		if labels["pod"] == c.Host { // a pod on the host's network has the node's name there
			delete(labels, "pod")
		}
	}
	labels[ServiceLabel] = cmp.Or(clean(environment["OTEL_SERVICE_NAME"]), clean(programName(p, environment)), "unknown")
	for name, value := range labels {
		if labels[name] = clean(value); labels[name] == "" {
			delete(labels, name)
		}
	}
	maps.Copy(labels, c.Labels)
	maps.Copy(labels, rule.Labels)
	labels["host"], labels[ServiceLabel] = c.Host, cmp.Or(rule.Service, labels[ServiceLabel])
	return labels, rule.Service+clean(environment["OTEL_SERVICE_NAME"]) == ""
}

// clean makes a label's value of text that the target chose.
func clean(text string) string {
	const longest = 253 // as for a pod's name
	text = strings.ToValidUTF8(text[:min(len(text), longest)], "")
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, text))
}

// cgroupPatterns are compiled on first use, since every compile under `branchd go` starts this program.
var cgroupPatterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	return map[string]*regexp.Regexp{
		// Docker, containerd, CRI-O and Podman, under either cgroup driver.
		"container": regexp.MustCompile(`.*[/:-]([0-9a-f]{64})(?:\.scope)?(?:/|$)`),
		"pod_uid":   regexp.MustCompile(`.*pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})`),
		"unit":      regexp.MustCompile(`/([^/]+\.service)$`),
	}
})

func cgroupLabels(paths []string) map[string]string {
	labels := map[string]string{}
	for name, pattern := range cgroupPatterns() {
		for _, p := range paths {
			if match := pattern.FindStringSubmatch(p); match != nil {
				labels[name] = match[1]
			}
		}
	}
	if uid, ok := labels["pod_uid"]; ok {
		labels["pod_uid"] = strings.ReplaceAll(uid, "_", "-") // systemd keeps the dash for itself
	}
	return labels
}

func environ(p *process.Process) map[string]string {
	text, _ := readEntry(p, "environ", 1<<20) // without it, labels are fewer
	variables := map[string]string{}
	for entry := range strings.SplitSeq(text, "\x00") {
		if name, value, _ := strings.Cut(entry, "="); name == "HOSTNAME" || name == "OTEL_SERVICE_NAME" || name == "npm_package_name" {
			variables[name] = strings.Clone(value)
		}
	}
	return variables
}

// programName is the executable's, or for a JavaScript runtime that of its package or script.
func programName(p *process.Process, environment map[string]string) string {
	name := Executable(p)
	if name == "" {
		status, _ := p.Status()
		return status.Name
	}
	if name = path.Base(name); name != "node" && name != "nodejs" && name != "bun" {
		return name
	}
	commandLine, _ := readEntry(p, "cmdline", 64<<10)
	return cmp.Or(environment["npm_package_name"], scriptName(strings.Split(commandLine, "\x00")), name)
}

func scriptName(arguments []string) string {
	for i := 1; i < len(arguments); i++ {
		switch argument := arguments[i]; {
		case argument == "-r" || argument == "--require" || argument == "--import" || argument == "--preload":
			i++
		case argument == "-e" || argument == "-p" || argument == "-pe" || strings.HasPrefix(argument, "--eval") || strings.HasPrefix(argument, "--print"):
			return "" // what follows is code and its arguments, which may be secret
		case !strings.HasPrefix(argument, "-"):
			switch extension := path.Ext(argument); extension {
			case ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx":
				return strings.TrimSuffix(path.Base(argument), extension)
			}
		}
	}
	return ""
}

// namespace reads what the kubelet puts beside a pod's service account token.
func namespace(p *process.Process) string {
	root, err := p.OpenRoot()
	if err != nil {
		return ""
	}
	defer root.Close()
	// The target could make that a link to a private file, and each caller that reaches it sees its labels.
	root.ReadFor(process.Anyone)
	file, err := root.Open("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 64))
	if strings.Trim(string(text), "abcdefghijklmnopqrstuvwxyz0123456789-\n") != "" {
		return ""
	}
	return string(text)
}
