//go:build long

package server

import (
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

var (
	anonymousMemory = regexp.MustCompile(`RssAnon:\s+(\d+) kB`)
	progressLine    = regexp.MustCompile(`\d+% \(.* of 1\.\d GiB\)`)
)

// anonymousMiB leaves out the page cache, which the kernel takes back. It is 0 for a process that has ended.
func anonymousMiB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if match := anonymousMemory.FindSubmatch(status); match != nil {
		kibibytes, _ := strconv.Atoi(string(match[1]))
		return kibibytes >> 10
	}
	return 0
}

// wantLittleMemory counts all of the command's memory, and what a running server's grows by.
func wantLittleMemory(t *testing.T, s *localserver.Server, args ...string) {
	t.Helper()
	cmd := s.Command(t, append(args, "--data-dir", s.DataDir)...)
	var progress strings.Builder
	cmd.Stderr = &progress
	serverBefore, began := anonymousMiB(s.PID()), time.Now()
	must(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	var command, server int
	for ; len(ended) == 0; time.Sleep(5 * time.Millisecond) {
		command, server = max(command, anonymousMiB(cmd.Process.Pid)), max(server, anonymousMiB(s.PID())-serverBefore)
	}
	if err := <-ended; err != nil {
		t.Fatalf("%v:\n%s", err, progress.String())
	}
	t.Logf("%s took %s; the command's peak was %d MiB, and the server grew by %d MiB from %d MiB",
		args[1], time.Since(began).Round(time.Second), command, server, serverBefore)
	must(t, unless(progressLine.MatchString(progress.String()), "no progress in:\n%s", progress.String()))
	if command == 0 || command+server >= 100 {
		t.Errorf("want under 100 MiB")
	}
}

// The data is random, and bypasses the API server: a gibibyte in its caches would hide the growth that is measured.
func TestGibibyteSavesAndRestoresInLittleMemory(t *testing.T) {
	const records = 1024
	s := localserver.Start(t, "--storage-quota", "4Gi", "--snapshot-interval", "0", "--snapshot-allow-remote")
	createSecret(t, s.Admin(t), "kept", "beside a gibibyte")
	client, value := etcdClient(t, s), make([]byte, 1<<20)
	for i := range records {
		rand.Read(value)
		eventually(t, "a write", func() error {
			_, err := client.Put(t.Context(), fmt.Sprint("/filler/", i), string(value))
			return err
		})
	}
	key, err := age.GenerateX25519Identity()
	must(t, err)
	s.WriteFile(t, "key", key.String())
	save := []string{"snapshot", "save", "large.age", "--snapshot-recipient", key.Recipient().String()}
	must(t, s.Command(t, append(save, "--data-dir", s.DataDir)...).Run())
	s.Kill(t)

	wantLittleMemory(t, s, "snapshot", "restore", "large.age", "--force", "--key-file", "key")
	s.Start(t)
	wantSecret(t, s.Admin(t), "kept", "beside a gibibyte")
	found, err := etcdClient(t, s).Get(t.Context(), "/filler/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	must(t, err)
	must(t, unless(found.Count == records, "%d records were restored", found.Count))
	// This server's heap is small, since it has written nothing.
	wantLittleMemory(t, s, save...)
	wantLittleMemory(t, s, append(save, "--kubeconfig", s.Kubeconfig())...)
}
