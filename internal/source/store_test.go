package source

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConcurrentFetchesShareOneEntry(t *testing.T) {
	for carrier, carry := range carriers {
		t.Run(carrier, func(t *testing.T) {
			ref, dir := mustParse(t, carry(t, project)), t.TempDir()
			trees, errs := make([]Tree, 6), make([]error, 6)
			var group sync.WaitGroup
			for i := range trees {
				group.Go(func() { trees[i], errs[i] = (&Store{Dir: dir}).Fetch(t.Context(), ref, "") })
			}
			group.Wait()
			for i, tree := range trees {
				require.NoError(t, errs[i])
				assert.Equal(t, trees[0], tree)
			}
			assert.Equal(t, project, readFiles(t, trees[0].Root))
			assert.Empty(t, readFiles(t, filepath.Join(dir, "tmp")))
		})
	}
}

func TestCancellingStopsAStalledFetch(t *testing.T) {
	for _, tc := range []struct{ prefix, suffix string }{
		{"http://", "/a.zip"}, {"http://", "/acme/infra.git"}, {"ssh://", "/acme/infra.git"}, {"oci://", "/acme/infra:1"},
	} {
		t.Run(tc.prefix+tc.suffix, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			t.Cleanup(func() { _ = listener.Close() })
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				defer func() { _ = conn.Close() }()
				_, _ = conn.Read(make([]byte, 1)) // the client has spoken and awaits an answer
				cancel()
				_, _ = io.Copy(io.Discard, conn)
			}()
			_, err = newStore(t).Fetch(ctx, mustParse(t, tc.prefix+listener.Addr().String()+tc.suffix), "")
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
}

func TestCancellingStopsLocalWork(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	repo := committed(t, project)
	for _, text := range []string{repo.Dir, repo.FileURL(), writeArchive(t, "a.zip", project)} {
		store := newStore(t)
		_, err := store.Fetch(ctx, mustParse(t, text), "")
		require.ErrorIs(t, err, context.Canceled, text)
		assert.Empty(t, readFiles(t, store.Dir))
	}
}
