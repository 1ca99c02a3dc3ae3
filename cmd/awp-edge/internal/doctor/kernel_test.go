package doctor

import (
	"maps"
	"strings"
	"testing"
	"testing/fstest"
)

var tuned = map[string]string{
	"proc/sys/kernel/version":                "#1 SMP PREEMPT_RT Debian 6.12.9-1",
	"proc/cpuinfo":                           "flags : fpu sse2",
	"proc/meminfo":                           "MemTotal: 4000000 kB\nMemAvailable:    3000000 kB\n",
	"proc/sys/net/core/rmem_max":             "7500000\n",
	"proc/sys/net/core/wmem_max":             "7500000\n",
	cpuDir + "isolated":                      "3\n",
	cpuDir + "cpu0/cpufreq/scaling_governor": "performance\n",
	cpuDir + "cpu0/cpuidle/state3/latency":   "200\n",
	cpuDir + "cpu0/cpuidle/state3/disable":   "1\n",
}

func complaints(changes map[string]string) (found []Finding) {
	files, root := maps.Clone(tuned), fstest.MapFS{}
	maps.Copy(files, changes)
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	for _, finding := range (machine{root}).examine() {
		if finding.Level != OK {
			found = append(found, finding)
		}
	}
	return found
}

func TestEachFlawHasOneFindingWithItsFix(t *testing.T) {
	if found := complaints(nil); len(found) > 0 {
		t.Errorf("on a tuned machine: %+v", found)
	}
	for _, c := range []struct{ file, text, fix string }{
		{"proc/sys/kernel/version", "#1 SMP PREEMPT_DYNAMIC", "preempt=full"},
		{"proc/sys/kernel/version", "#1 SMP", "PREEMPT_RT"},
		{"proc/cpuinfo", "flags : fpu hypervisor sse2", "physical machine"},
		{"proc/meminfo", "MemAvailable: 90000 kB", "max_readers"},
		{"proc/sys/net/core/wmem_max", "212992", "sysctl"},
		{cpuDir + "isolated", "\n", "isolcpus"},
		{cpuDir + "cpu1/cpufreq/scaling_governor", "powersave", "frequency-set"},
		{cpuDir + "cpu0/cpuidle/state3/disable", "0", "idle-set"},
	} {
		if found := complaints(map[string]string{c.file: c.text}); len(found) != 1 || !strings.Contains(found[0].Fix, c.fix) {
			t.Errorf("%s = %q: %+v", c.file, c.text, found)
		}
	}
}
