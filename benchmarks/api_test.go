//go:build bench

package benchmarks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	apiClients = 16
	// Each client has this many ConfigMaps of a kibibyte.
	objectsEach = 32
)

func configMapName(client, turn int) string {
	return fmt.Sprint("object-", client, "-", turn%objectsEach)
}

// createConfigMaps creates each client's ConfigMaps, and returns a request that updates one of them.
func (p *plane) createConfigMaps() (update func(client, turn int) error) {
	configMaps := p.Client.CoreV1().ConfigMaps(namespace)
	var objects [apiClients][objectsEach]*corev1.ConfigMap
	p.drive(objectsEach, func(client, turn int) (err error) {
		objects[client][turn], err = configMaps.Create(p.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: configMapName(client, turn)},
			Data:       map[string]string{"payload": strings.Repeat("x", 1024)},
		}, create)
		return err
	})
	return func(client, turn int) (err error) {
		object := &objects[client][turn%objectsEach]
		(*object).Data["turn"] = fmt.Sprint(turn)
		*object, err = configMaps.Update(p.Context(), *object, metav1.UpdateOptions{})
		return err
	}
}

func (p *plane) measureAPI() {
	configMaps := p.Client.CoreV1().ConfigMaps(namespace)
	perSecond, p99 := p.drive(200, p.createConfigMaps())
	record(p.T, writeRate, p.subject, perSecond)
	record(p.T, writeP99, p.subject, p99)

	_, p99 = p.drive(300, func(client, turn int) error {
		_, err := configMaps.Get(p.Context(), configMapName(client, turn), metav1.GetOptions{})
		return err
	})
	record(p.T, getP99, p.subject, p99)

	_, p99 = p.drive(25, func(int, int) error {
		list, err := configMaps.List(p.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		return errorUnless(len(list.Items) >= apiClients*objectsEach, "listed only %d", len(list.Items))
	})
	record(p.T, listP99, p.subject, p99)
}

// drive has each client send its requests one after another. It returns the total rate, and the p99 latency in milliseconds.
func (p *plane) drive(turns int, request func(client, turn int) error) (perSecond, p99 float64) {
	latencies := make([]time.Duration, apiClients*turns)
	var clients errgroup.Group
	began := time.Now()
	for client := range apiClients {
		clients.Go(func() error {
			for turn := range turns {
				sent := time.Now()
				if err := request(client, turn); err != nil {
					return err
				}
				latencies[client*turns+turn] = time.Since(sent)
			}
			return nil
		})
	}
	p.Must(clients.Wait())
	perSecond = float64(len(latencies)) / time.Since(began).Seconds()
	return perSecond, p99Of(latencies)
}

// p99Of sorts the latencies, and returns their 99th percentile in milliseconds.
func p99Of(latencies []time.Duration) float64 {
	slices.Sort(latencies)
	return milliseconds(latencies[len(latencies)*99/100])
}
