package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
	"github.com/dialfence/dialfence/examples/internal/gnbsim"
	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
)

// benchCluster runs the real binary, so that its memory is not the test binary's.
func benchCluster(b *testing.B) *cluster {
	c := startCluster(b, &envtest.Environment{})
	c.program = filepath.Join(b.TempDir(), "ntn-controller")
	out, err := exec.CommandContext(b.Context(), "go", "build", "-o", c.program, ".").CombinedOutput()
	require.NoError(b, err, string(out))
	return c
}

// BenchmarkConverge times a controller from its start until 1,000 resources say Pushed.
func BenchmarkConverge(b *testing.B) {
	c := benchCluster(b)
	cells := make([]ocudu.Cell, 1000)
	for i := range cells {
		cells[i] = ocudu.Cell{PLMN: "00101", NCI: int64(i)}
	}
	var peak float64
	for b.Loop() {
		b.StopTimer()
		gnb, namespace := celltest.GNB(b, gnbsim.Options{Cells: cells}), c.namespace(b)
		for i := range cells {
			cfg := celltest.Stationary(namespace, fmt.Sprint("cell-", i), gnb.Addr().String())
			cfg.Spec.CellID.NCI = cells[i].NCI
			require.NoError(b, c.Create(b.Context(), cfg))
		}
		b.StartTimer()
		p := c.run(b, allow(gnb.Addr().String()))
		require.EventuallyWithT(b, func(t *assert.CollectT) {
			require.GreaterOrEqual(t, gnb.Stats().Queued, len(cells))
			var list v1alpha1.NTNCellConfigList
			require.NoError(t, c.List(b.Context(), &list, client.InNamespace(namespace)))
			for i := range list.Items {
				require.Equal(t, v1alpha1.ReasonPushed, celltest.Condition(&list.Items[i]).Reason)
			}
		}, 10*time.Minute, 250*time.Millisecond)
		b.StopTimer()
		peak = max(peak, p.peakMiB(b))
		p.stop(b)
		require.NoError(b, c.DeleteAllOf(b.Context(), &v1alpha1.NTNCellConfig{}, client.InNamespace(namespace)))
		b.StartTimer()
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/1000-resources")
	if peak > 0 {
		b.ReportMetric(peak, "peak-MiB")
	}
}

// BenchmarkFetchedCells keeps 1,000 cells current from one source of 10,000 objects,
// until each has been pushed three times at the default refresh interval.
func BenchmarkFetchedCells(b *testing.B) {
	c := benchCluster(b)
	cells := make([]ocudu.Cell, 1000)
	for i := range cells {
		cells[i] = ocudu.Cell{PLMN: "00101", NCI: int64(i)}
	}
	for b.Loop() {
		gnb, namespace := celltest.GNB(b, gnbsim.Options{Cells: cells}), c.namespace(b)
		source := startMirror(b, map[string]http.HandlerFunc{"/gp": serveElements(ommtest.Constellation(10_000)...)})
		for i := range cells {
			cfg := celltest.Fetched(namespace, fmt.Sprint("cell-", i), gnb.Addr().String(), source.URL+"/gp", int64(10*i+1))
			cfg.Spec.CellID.NCI = cells[i].NCI
			require.NoError(b, c.Create(b.Context(), cfg))
		}
		p := c.run(b, allow(gnb.Addr().String()), source.allowFlag())
		require.Eventually(b, func() bool { return gnb.Stats().Queued >= 3*len(cells) }, 10*time.Minute, 250*time.Millisecond)

		var list v1alpha1.NTNCellConfigList
		require.NoError(b, c.List(b.Context(), &list, client.InNamespace(namespace)))
		var oldest time.Duration
		for i := range list.Items {
			require.Equal(b, v1alpha1.ReasonPushed, celltest.Condition(&list.Items[i]).Reason)
			oldest = max(oldest, time.Since(list.Items[i].Status.LastPush.Time.Time))
		}
		b.ReportMetric(oldest.Seconds(), "oldest-push-s")
		b.ReportMetric(float64(source.count("/gp")), "fetches")
		b.ReportMetric(p.peakMiB(b), "peak-MiB")
		p.stop(b)
		require.NoError(b, c.DeleteAllOf(b.Context(), &v1alpha1.NTNCellConfig{}, client.InNamespace(namespace)))
	}
}

// BenchmarkLargeResources measures the memory of a controller that starts with 150 resources of 1 MB each.
func BenchmarkLargeResources(b *testing.B) {
	c := benchCluster(b)
	namespace := celltest.Namespace(b, c)
	for i := range 150 {
		cfg := celltest.Stationary(namespace, fmt.Sprint("cell-", i), "unlisted.test:8001")
		cfg.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", UID: "1", Name: strings.Repeat("x", 1<<20)}}
		require.NoError(b, c.Create(b.Context(), cfg))
	}
	var peak float64
	for b.Loop() {
		p := c.run(b, allow("listed.test"))
		require.Eventually(b, func() bool { return strings.Count(p.log(), "Not pushed") >= 150 }, 10*time.Minute, 250*time.Millisecond)
		peak = max(peak, p.peakMiB(b))
		p.stop(b)
	}
	b.ReportMetric(peak, "peak-MiB")
}

// peakMiB returns the most resident memory that p has had, or 0 where there is no /proc.
func (p *process) peakMiB(b *testing.B) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(b, err)
	return kib / 1024
}

// BenchmarkPushBesideSilentNamespace times one resource from its creation until it
// says Pushed, while another namespace's 200 resources wait on a silent port.
func BenchmarkPushBesideSilentNamespace(b *testing.B) {
	c := benchCluster(b)
	for b.Loop() {
		b.StopTimer()
		gnb, silent, noisy := celltest.GNB(b, gnbsim.Options{}), celltest.NewDecoy(b), c.namespace(b)
		for i := range 200 {
			cfg := celltest.Stationary(noisy, fmt.Sprint("cell-", i), silent.Addr.String())
			cfg.Spec.CellID.NCI = int64(i)
			require.NoError(b, c.Create(b.Context(), cfg))
		}
		cfg := celltest.Stationary(c.namespace(b), "cell", gnb.Addr().String())
		p := c.run(b, allow("127.0.0.1"))
		celltest.Eventually(b, func(t *assert.CollectT) { require.Positive(t, silent.Accepted.Load()) })
		b.StartTimer()
		c.expect(b, cfg, v1alpha1.ReasonPushed)
		b.StopTimer()
		require.Less(b, silent.Accepted.Load(), int64(200), "the other namespace must still have been waiting")
		p.stop(b)
		require.NoError(b, c.DeleteAllOf(b.Context(), &v1alpha1.NTNCellConfig{}, client.InNamespace(noisy)))
		b.StartTimer()
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/push")
}
