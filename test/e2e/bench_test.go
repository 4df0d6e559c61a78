//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	rounds      = flag.Int("rounds", 5, "how many times to time each kind of run")
	stackCount  = flag.Int("stacks", 1000, "how many Stacks to settle")
	deployCount = flag.Int("deploy", 30, "how many of them really run; the rest are copies of one that did")
	quietTime   = flag.Duration("quiet", 3*time.Minute, "how long to watch the settled Stacks")
)

// BenchmarkApplyToReady times a small YAML program's Stack against a Job of the same image that only
// starts and exits. The two take turns, so that any load on the machine falls on both.
func BenchmarkApplyToReady(b *testing.B) {
	for _, kind := range []struct{ name, image, command string }{
		{"OperatorImage", operatorImage, "[stackyard, version]"},
		{"UserImage", runnerImage, "[sh, -c, exit]"},
	} {
		b.Run(kind.name, func(b *testing.B) {
			u := newTenant(b)
			u.sh(`kubectl create configmap site --from-file="$EXAMPLES/yaml"`)
			var jobs, stacks []float64
			for round := range *rounds {
				name := fmt.Sprint("round-", round)
				start := time.Now()
				u.apply(bareJob(name, kind.image, kind.command))
				u.sh("kubectl wait --for=condition=Complete --timeout=4m job/" + name)
				jobs = append(jobs, time.Since(start).Seconds())

				start = time.Now()
				u.apply(strings.Replace(stack(name, "configMapSource: {name: site}"), runnerImage, kind.image, 1))
				u.sh("kubectl wait --for=condition=Ready --timeout=4m stack/" + name)
				stacks = append(stacks, time.Since(start).Seconds())
			}
			b.Logf("Jobs %.2f, Stacks %.2f", jobs, stacks)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(jobs), "job-s")
			b.ReportMetric(median(stacks), "stack-s")
			b.ReportMetric(median(stacks)/median(jobs), "ratio")
		})
	}
}

func bareJob(name, image, command string) string {
	return fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - {name: bare, image: "%s", command: %s, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
`, name, image, command)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkSettledStacks watches what Stacks cost at rest, among objects that have nothing to do with any.
func BenchmarkSettledStacks(b *testing.B) {
	require.True(b, 2 <= *deployCount && *deployCount <= *stackCount, "-deploy must be from 2 to -stacks")
	u := newTenant(b)
	u.addBystanders()
	u.sh(`kubectl create configmap site --from-file="$EXAMPLES/yaml"`)
	u.deployStacks(0, 1)
	u.copyStack(*stackCount - *deployCount + 1)
	u.deployStacks(*stackCount-*deployCount+1, *stackCount)
	readiness := u.sh(`kubectl get stacks -o 'jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}'`)
	require.Equal(b, *stackCount, strings.Count(readiness, "True"))
	b.ReportMetric(0, "ns/op")

	// These sleeps are the measurement: half a minute for the last runs to be tidied away, and then the quiet time.
	time.Sleep(30 * time.Second)
	before := u.apiWrites()
	time.Sleep(*quietTime)
	writes, total := u.apiWrites(), 0.0
	for resource := range writes {
		writes[resource] -= before[resource]
		if resource != "leases" { // nodes, API servers and leaders all renew one
			total += writes[resource]
		}
	}
	maps.DeleteFunc(writes, func(_ string, count float64) bool { return count == 0 })
	b.Logf("writes by all clients in %s: %v", *quietTime, writes)
	b.ReportMetric(total, "writes")

	pods := func(selector string) float64 {
		return float64(len(strings.Fields(u.sh("kubectl get pods -o name --field-selector=" + selector))))
	}
	b.ReportMetric(pods("status.phase!=Succeeded,status.phase!=Failed"), "live-pods")
	b.ReportMetric(pods("status.phase=Succeeded"), "completed-pods")
	for name, mebibytes := range u.controllerMemory() {
		b.ReportMetric(mebibytes, name+"-MiB")
	}
}

var writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*,resource="([^"]*)".*,verb="(?:POST|PUT|PATCH|APPLY|DELETE)[A-Z]*".*\} (\S+)$`)

// apiWrites gives the API server's own count of write requests, by resource. It includes those that change nothing.
func (u *tenant) apiWrites() map[string]float64 {
	counts := map[string]float64{}
	for _, match := range writeCounter.FindAllStringSubmatch(u.sh("kubectl get --raw /metrics"), -1) {
		count, err := strconv.ParseFloat(match[2], 64)
		require.NoError(u.t, err)
		counts[match[1]] += count
	}
	require.NotZero(u.t, counts["stacks"], "the metrics cannot be read")
	return counts
}

// controllerMemory gives the process's resident memory now and at its peak, and how much of it is
// its own rather than pages of the binary. It looks from a container beside the controller's.
func (u *tenant) controllerMemory() map[string]float64 {
	status := u.sh(`
		operator() { kubectl -n ` + operatorNamespace + ` "$@"; }
		pod=$(operator get pods -o name)
		test "$(operator get "$pod" -o 'jsonpath={.status.containerStatuses[0].restartCount}')" = 0
		operator debug "$pod" --quiet --profile=restricted --image=` + runnerImage + ` --container=look \
			--target="$(operator get "$pod" -o 'jsonpath={.spec.containers[0].name}')" \
			-- sh -c 'while read -r line; do echo $line; done </proc/1/status'
		operator wait "$pod" --for='jsonpath={.status.ephemeralContainerStatuses[0].state.terminated.exitCode}=0'
		operator logs "$pod" --container=look`)
	require.Contains(u.t, status, "Name: stackyard")
	memory := map[string]float64{}
	for name, field := range map[string]string{"resident": "VmRSS", "peak": "VmHWM", "anonymous": "RssAnon"} {
		_, rest, _ := strings.Cut(status, field+": ")
		var kibibytes float64
		_, err := fmt.Sscan(rest, &kibibytes)
		require.NoError(u.t, err)
		memory[name] = kibibytes / 1024
	}
	return memory
}
