package git

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/protocol/packp"
	"github.com/go-git/go-git/v6/plumbing/transport"
	"github.com/go-git/go-git/v6/storage/memory"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

// moreThanAStreamHolds outgrows a pipe and SSH's window, so that a server that stops reading
// always hangs up before the request is written.
const moreThanAStreamHolds = 4 << 20

func TestAFetchThatIsCutShortGivesTheServersReason(t *testing.T) {
	request := &transport.FetchRequest{}
	for i := range moreThanAStreamHolds / 40 {
		request.Wants = append(request.Wants, plumbing.NewHash(fmt.Sprintf("%040x", i+1)))
	}
	for name, oldProtocol := range map[string]bool{"ssh": false, "ssh v0": true} {
		t.Run(name, func(t *testing.T) {
			repo := sourcetest.NewRepo(t)
			repo.Commit(project)
			repo.OldProtocol = oldProtocol
			server := repo.ServeOverSSH()
			sourcetest.Setenv(t, server.Env)
			address, err := url.Parse(server.URL)
			require.NoError(t, err)
			session, err := fetching.dialSSH(t.Context(), address)
			require.NoError(t, err)
			defer func() { _ = session.Close() }()

			require.ErrorContains(t, session.Fetch(t.Context(), memory.NewStorage(), request), "not our ref")
		})
	}
}

func TestAPushThatIsCutShortGivesTheServersReason(t *testing.T) {
	noise := make([]byte, moreThanAStreamHolds)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	change := changeOf(t, "blog", sourcetest.Files{"noise": string(noise)})
	repo := sourcetest.NewRepo(t)
	repo.Git("config", "receive.maxInputSize", "1k")
	server := repo.ServeOverSSH()
	sourcetest.Setenv(t, server.Env)

	for name, address := range map[string]string{"path": repo.Dir, "ssh": server.URL} {
		t.Run(name, func(t *testing.T) {
			require.ErrorContains(t, newCommitter(t, address).Commit(t.Context(), change), "unpack error")
			require.Empty(t, repo.Git("branch", "--list", "mirror"))
		})
	}
}

// hungUpConn is a server that lists its refs and is gone.
type hungUpConn struct{ advertisement io.Reader }

func (c hungUpConn) Reader() io.Reader { return c.advertisement }
func (hungUpConn) Close() error        { return nil }

func (hungUpConn) Writer() io.WriteCloser {
	reader, writer := io.Pipe()
	_ = reader.Close()
	return writer
}

func TestAPushThatNeverArrivesIsNoSuccess(t *testing.T) {
	tip := strings.Repeat("1", 40)
	for capabilities, want := range map[string]string{"report-status": "EOF", "delete-refs": "closed pipe"} {
		line := tip + " refs/heads/mirror\x00" + capabilities + "\n"
		session, err := pushing.openStream(hungUpConn{strings.NewReader(fmt.Sprintf("%04x%s0000", len(line)+4, line))})
		require.NoError(t, err)
		require.ErrorContains(t, session.Push(t.Context(), memory.NewStorage(), &transport.PushRequest{
			Commands: []*packp.Command{{Name: "refs/heads/new", New: plumbing.NewHash(tip)}},
			Packfile: io.NopCloser(strings.NewReader("PACK")),
		}), want, capabilities)
	}
}
