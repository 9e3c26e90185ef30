package tunnel

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestAKubeletRestartsBetweenRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var door Door
		server, agent := net.Pipe()
		kept, err := door.enter(agent, "10.0.0.1:10250")
		want.NoError(t, err)
		defer kept.Close()
		forwarded := make(chan string, 2)
		go func() {
			for data := make([]byte, 16); ; {
				n, err := kept.Read(data)
				if err != nil {
					return
				}
				forwarded <- string(data[:n])
			}
		}()
		send := func(request string) {
			_, err := server.Write([]byte(request))
			want.NoError(t, err)
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		send("before")
		want.Equal(t, <-forwarded, "before")

		asked := time.Now()
		want.NoError(t, door.CloseWhile(t.Context(), func() error {
			want.Equal(t, time.Since(asked), quietTime)
			send("meanwhile")
			want.Equal(t, len(forwarded), 0)
			_, err := door.enter(agent, "10.0.0.1:10250")
			want.Error(t, err, "the kubelet is restarting")
			_, err = door.enter(agent, "10.0.0.1:8443")
			return err
		}))
		want.Equal(t, <-forwarded, "meanwhile")
	})
}
