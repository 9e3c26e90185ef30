package privatefield

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

type example struct{ count int }

func TestAFieldCanBeSetAndCleared(t *testing.T) {
	var owner example
	count, err := Pointer[int](&owner, "count")
	want.NoError(t, err)
	*count = 3
	want.Equal(t, owner.count, 3)
	want.NoError(t, Clear(&owner, "count"))
	want.Equal(t, owner.count, 0)
}

func TestAChangedStructIsAnError(t *testing.T) {
	_, err := Pointer[int](&example{}, "total")
	want.Error(t, err, "has no field total")
	_, err = Pointer[string](&example{}, "count")
	want.Error(t, err, "has the type int, not string")
	want.Error(t, Clear((*example)(nil), "count"), "does not point to a struct")
	want.Error(t, Clear(new(&example{}), "count"), "does not point to a struct")
	want.Error(t, Clear(&struct{ *example }{}, "count"), "nil pointer")
}

func (e *example) increment() { e.count++ }

func (e *example) decrement() { e.count-- }

func TestOnlyTheNamedMethodHasAReceiver(t *testing.T) {
	owner := &example{}
	want.Equal(t, Receiver[example](owner.increment, "increment") == owner, true)
	for _, other := range []func(){owner.decrement, func() { owner.increment() }, t.Helper, nil} {
		want.Equal(t, Receiver[example](other, "increment"), nil)
	}
	want.Equal(t, Receiver[testing.T](owner.increment, "increment"), nil)
}
