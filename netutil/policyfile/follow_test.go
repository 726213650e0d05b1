package policyfile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// follow follows path, and returns a function that lets time pass and lists what happened in it.
func follow(t *testing.T, path string) func(time.Duration) []string {
	events := make(chan string, 100)
	go policyfile.Follow(t.Context(), path, func(p netutil.Policy) error {
		if p.Allow.MatchHost("unwanted", 1) {
			return errors.New("the program declines")
		}
		events <- p.Allow.String()
		return nil
	}, &policyfile.Options{OnError: func(err error) { events <- "error: " + err.Error() }, OnWarning: func(string) {}})
	return func(d time.Duration) (got []string) {
		time.Sleep(d)
		synctest.Wait()
		for len(events) > 0 {
			got = append(got, <-events)
		}
		return got
	}
}

// mount publishes content as the kubelet does for a ConfigMap.
func mount(t *testing.T, dir, content string) {
	version, err := os.MkdirTemp(dir, "..version")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(version, "policy.yaml"), []byte(content), 0o600))
	require.NoError(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")))
	require.NoError(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}

func TestFollowAConfigMap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "policy.yaml")
		require.NoError(t, os.Symlink("..data/policy.yaml", path))
		wait := follow(t, path)
		require.Equal(t, []string{"error: open " + path + ": no such file or directory"}, wait(time.Minute))

		for _, step := range [][2]string{
			{"allow: a", "^a$"},
			{"allow: b", "^b$"},
			{"", "^error: .*policy.yaml: the file has no policy"},
			{"allow: [", "^error: .*policy.yaml: yaml"},
			{"{allow: c, tests: [{allow: 'c:1'}]}", "^error: .*policy.yaml: policy test failed"},
			{"allow: unwanted", "^error: .*the program declines"},
			{"allow: b", "^b$"},
		} {
			mount(t, dir, step[0])
			got := wait(2 * time.Second)
			require.Len(t, got, 1, step[0])
			require.Regexp(t, step[1], got[0])
			require.Empty(t, wait(time.Minute), "each content is handled once")
		}
	})
}

func TestFollowSkipsAHalfWrittenFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "policy.yaml")
		require.NoError(t, os.WriteFile(path, []byte("allow: 10.0.0.1"), 0o600))
		wait := follow(t, path)
		require.Empty(t, wait(time.Millisecond))
		require.NoError(t, os.WriteFile(path, []byte("allow: 10.0.0.17"), 0o600))
		require.Equal(t, []string{"10.0.0.17"}, wait(time.Minute))
	})
}

func TestLoadersLogWarnings(t *testing.T) {
	var logged bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	path := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(path, []byte("{posture: Unrestricted, allow: private}"), 0o600))

	_, err := policyfile.Load(path)
	require.NoError(t, err)
	require.Regexp(t, "^[^\n]*level=WARN.*policy.yaml.*private.*not as a keyword.*\n$", logged.String())

	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		policyfile.Follow(ctx, path, func(netutil.Policy) error { return nil }, nil)
	})
	require.Equal(t, 2, strings.Count(logged.String(), "not as a keyword"), "once by Load, and once by Follow")
}

func ExampleFollow() {
	const path = "testdata/policy.yaml"
	policy, err := policyfile.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	dialer, err := netutil.NewDialer(policy, nil)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go policyfile.Follow(ctx, path, dialer.SetPolicy, nil)

	fmt.Println(dialer.Policy().Allow)
	// Output: gnb.ran.svc:8001,*.lab.example.com
}
