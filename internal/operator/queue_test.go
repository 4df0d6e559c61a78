package operator

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestNamespacesTakeTurnsAndEachKeepsItsOrder(t *testing.T) {
	var woken []client.ObjectKey
	running := client.ObjectKey{Namespace: "big", Name: "0"}
	q := newRunQueue(1, []client.ObjectKey{running}, func(key client.ObjectKey) { woken = append(woken, key) })
	for _, namespace := range []struct {
		name   string
		stacks int
	}{{"big", 4}, {"small", 2}, {"tiny", 1}} {
		for i := range namespace.stacks {
			require.False(t, q.admit(client.ObjectKey{Namespace: namespace.name, Name: fmt.Sprint(i + 1)}))
		}
	}
	someone, poorer := q.waiters(running)
	assert.True(t, someone && poorer)

	var order []string
	for q.update(running, false, false); len(woken) > 0; q.update(running, false, false) {
		require.Len(t, woken, 1)
		running, woken = woken[0], nil
		require.False(t, q.admit(client.ObjectKey{Namespace: "big", Name: "4"}) && running.Name != "4", "no one jumps the queue")
		require.True(t, q.admit(running))
		order = append(order, running.String())
	}

	assert.Equal(t, []string{"big/1", "small/1", "tiny/1", "big/2", "small/2", "big/3", "big/4"}, order)
}

func TestAPlaceThatIsNoLongerWantedGoesToTheNext(t *testing.T) {
	var woken []string
	key := func(name string) client.ObjectKey { return client.ObjectKey{Name: name} }
	q := newRunQueue(1, []client.ObjectKey{key("a")}, func(key client.ObjectKey) { woken = append(woken, key.Name) })
	require.False(t, q.admit(key("b")) || q.admit(key("c")))

	q.update(key("a"), false, false)
	q.update(key("b"), false, false)

	assert.Equal(t, []string{"b", "c"}, woken)
}
