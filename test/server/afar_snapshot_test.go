package server

import (
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// fillWithRandomData makes a backup larger than all the buffers between the server and the command's output.
func fillWithRandomData(t *testing.T, s *localserver.Server) {
	t.Helper()
	data := make([]byte, 1000<<10)
	for i := range 16 {
		rand.Read(data)
		filler := &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("filler-", i)), BinaryData: map[string][]byte{"key": data}}
		_, err := s.Admin(t).CoreV1().ConfigMaps("default").Create(t.Context(), filler, create)
		must(t, err)
	}
}

// cuttingProxy returns the address of a proxy on loopback, which closes each connection after the server has sent limit bytes.
func cuttingProxy(t *testing.T, server string, limit int64) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	forward := func(client net.Conn) {
		defer client.Close()
		backend, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer backend.Close()
		go func() { _, _ = io.Copy(backend, client) }()
		_, _ = io.CopyN(client, backend, limit)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forward(client)
		}
	}()
	return listener.Addr().String()
}

// slowSave is a save to standard output, which gets only as far as the test reads.
type slowSave struct {
	cmd              *exec.Cmd
	output           io.Reader
	backup, progress strings.Builder
}

// beginSlowSave returns once the first byte has arrived.
func beginSlowSave(t *testing.T, a afar) *slowSave {
	t.Helper()
	save := &slowSave{cmd: a.Command(t, "snapshot", "save", "-", "--kubeconfig", "admin")}
	save.cmd.Stderr = &save.progress
	var err error
	save.output, err = save.cmd.StdoutPipe()
	must(t, err)
	must(t, save.cmd.Start())
	if save.read(t, 1) == 0 {
		t.Fatal(save.cmd.Wait(), save.progress.String())
	}
	return save
}

// read takes size more bytes, or fewer if the output ends, and returns their number.
func (s *slowSave) read(t *testing.T, size int64) int64 {
	t.Helper()
	n, err := io.Copy(&s.backup, io.LimitReader(s.output, size))
	must(t, err)
	return n
}

// finish reads the rest, and waits for the command to end.
func (s *slowSave) finish(t *testing.T) (backup string, err error) {
	t.Helper()
	s.read(t, math.MaxInt64)
	if err := s.cmd.Wait(); err != nil {
		return "", fmt.Errorf("%w: %s", err, s.progress.String())
	}
	return s.backup.String(), nil
}

// awaitSaved repeats a save while the server is still ending an earlier one.
func awaitSaved(t *testing.T, a afar, kubeconfig, args string) (result localserver.Result) {
	t.Helper()
	eventually(t, "the earlier backup to end", func() error {
		result = a.as(t, kubeconfig, "snapshot save "+args)
		return unless(!strings.Contains(result.Stderr, "already sending"), "%s", result.Stderr)
	})
	return result
}

func TestASlowBackupFromAfarEndsBeforeWritesAreRefused(t *testing.T) {
	t.Parallel()
	a := startWithAfar(t, "--snapshot-allow-remote", "--storage-quota=128Mi")
	fillWithRandomData(t, a.server)
	save := beginSlowSave(t, a)
	configMaps := a.server.Admin(t).CoreV1().ConfigMaps("default")
	used := func() int64 {
		status, err := a.server.Admin(t).Discovery().RESTClient().Get().AbsPath("/nacelle/v1/status").DoRaw(t.Context())
		must(t, err)
		return decode[struct{ Storage struct{ UsedBytes int64 } }](t, string(status)).Storage.UsedBytes
	}
	// Either bound is past half of the room. The use falls again once the download has ended.
	for i := 0; i < 70 && used() < 100<<20; i++ {
		busy := &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("busy-", i)), BinaryData: map[string][]byte{"key": make([]byte, 1000<<10)}}
		_, err := configMaps.Create(t.Context(), busy, create)
		must(t, err)
		// On a busy machine these writes take over a minute, after which the server drops a client that has read nothing.
		save.read(t, 64<<10)
	}
	_, err := save.finish(t)
	want.Error(t, err, "interrupted by the server: etcd can't reuse space during a download")
}

func TestSnapshotsFromAfar(t *testing.T) {
	t.Parallel()
	const requestTimeout = 10 * time.Second // the command's own, and this server's
	a := startWithAfar(t, "--snapshot-allow-remote", "--apiserver-arg=request-timeout="+requestTimeout.String())
	s := a.server
	createSecret(t, s.Admin(t), "kept", "saved from afar")
	fillWithRandomData(t, s)
	key, err := age.GenerateX25519Identity()
	must(t, err)
	a.WriteFile(t, "key", key.String())
	toKey := " --snapshot-recipient " + key.Recipient().String()
	hostKey := strings.TrimSpace(s.Nacelle(t, "snapshot", "key").OK(t))

	t.Run("one at a time, for longer than a request may take, and without the backup key", func(t *testing.T) {
		save := beginSlowSave(t, a)
		timeoutsHavePassed := time.After(requestTimeout + time.Second)
		wantRefusal(t, a.as(t, "admin", "snapshot save second"), "already sending a backup")
		<-timeoutsHavePassed
		backup, err := save.finish(t)
		must(t, err)
		files := unpack(t, backup)
		wantText(t, files["identity.json"], "clusterCAs")
		for name, content := range files {
			must(t, unless(!strings.Contains(content, hostKey), "%s holds the backup key", name))
		}
		a.awaitAudited(t, "admin post /nacelle/v1/snapshot 200")
		wantText(t, s.Log(t), `"Sending a backup, with the cluster's keys" user="admin"`)
	})
	t.Run("a cut download leaves no file, and replaces none", func(t *testing.T) {
		a.WriteFile(t, "cut", strings.ReplaceAll(readFile(t, a.Path("admin")), s.Address, cuttingProxy(t, s.Address, 2<<20)))
		a.WriteFile(t, "earlier", "an earlier backup")
		before := fingerprint(t, a.Dir)
		for _, args := range []string{"new", "earlier" + toKey} {
			wantFailure(t, awaitSaved(t, a, "cut", args), "was interrupted", "save again")
		}
		wantUnchanged(t, a.Dir, before)
		piped := awaitSaved(t, a, "cut", "-")
		want.Equal(t, piped.ExitCode, 1)
		wantFailure(t, a.Run(t, "snapshot", "verify", a.WriteFile(t, "piped", piped.Stdout)), "the backup is truncated")
	})
	t.Run("an unencrypted backup is not sent to S3", func(t *testing.T) {
		wantRefusal(t, a.as(t, "admin", "snapshot save s3://bucket/x --s3-endpoint http://127.0.0.1:1"), "must be encrypted")
	})
	t.Run("a backup is encrypted to the user's key, and restores", func(t *testing.T) {
		must(t, os.Mkdir(a.Path("folder"), 0o700))
		a.Own(t, a.Path("folder"))
		saved := awaitSaved(t, a, "admin", "folder"+toKey)
		file := strings.TrimSpace(saved.OK(t))
		wantText(t, saved.Stderr, "Saving")
		wantText(t, filepath.Base(file), "manual-", ".tar.gz.age")
		admin := s.Admin(t)
		s.Stop(t)

		s.DataDir = s.Path("restored")
		wantRefusal(t, s.Nacelle(t, "snapshot", "restore", a.Path(file)), "the backup is encrypted to a key")
		s.Nacelle(t, "snapshot", "restore", a.Path(file), "--key-file", a.Path("key")).OK(t)
		s.Start(t)
		wantSecret(t, admin, "kept", "saved from afar")
		newKey := strings.TrimSpace(s.Nacelle(t, "snapshot", "key").OK(t))
		must(t, unless(strings.HasPrefix(newKey, "AGE-SECRET-KEY-") && newKey != hostKey, "the restored server has no key of its own"))
	})
}
