package git

import (
	"io"

	"github.com/go-git/go-git/v6/plumbing/protocol/capability"
	"github.com/go-git/go-git/v6/plumbing/transport"
)

// openStream starts a session with a service that runs at the other end of conn.
func (s gitService) openStream(conn transport.Conn) (transport.Session, error) {
	requests := &requestWriter{stream: conn.Writer()}
	session, err := transport.NewStreamSession(streamConn{Conn: conn, requests: requests}, string(s))
	if err != nil {
		return nil, err
	}
	requests.answered = s == fetching || session.Capabilities().Supports(capability.ReportStatus)
	return session, nil
}

type streamConn struct {
	transport.Conn
	requests *requestWriter
}

func (c streamConn) Writer() io.WriteCloser { return c.requests }

// requestWriter hides write errors, so that the library goes on to read the response. Git hangs up at the first line
// that it refuses, and gives the reason in the response. A missing response is still an error.
type requestWriter struct {
	stream io.WriteCloser
	// answered is false for a push that the server will not confirm. A write error is then the only sign of failure.
	answered bool
}

func (w *requestWriter) Write(data []byte) (int, error) {
	if n, err := w.stream.Write(data); !w.answered {
		return n, err
	}
	return len(data), nil
}

func (w *requestWriter) Close() error {
	if err := w.stream.Close(); !w.answered {
		return err
	}
	return nil
}
