package language

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
)

// yamlHosts are the processes that interpret an operation's YAML programs. Starting one takes longer than most
// programs do, so one serves them all, in the preview and the update. A program that cannot run there gets
// one for its folder, which lasts while it has work.
type yamlHosts struct {
	mu sync.Mutex
	// byFolder has the common one under "".
	byFolder map[string]*yamlHost
	running  sync.WaitGroup
	closed   bool
}

// Warm starts what a runtime's programs will need, so that it gets ready beside the caller's other work.
func (l *Launchers) Warm(runtime string) {
	if runtime != YAML || !Builtin(runtime) {
		return
	}
	// The first program meets any failure again, and reports it.
	if _, leave, err := l.yaml.join(""); err == nil {
		leave()
	}
}

func (h *yamlHosts) join(folder string) (host *yamlHost, leave func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, nil, errors.New("the operation has ended")
	}
	if host = h.byFolder[folder]; host == nil || host.hasEnded() {
		if host, err = startYAMLHost(&h.running); err != nil {
			return nil, nil, fmt.Errorf("starting the YAML interpreter: %w", err)
		}
		if h.byFolder == nil {
			h.byFolder = map[string]*yamlHost{}
		}
		h.byFolder[folder] = host
	}
	host.users++
	return host, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if host.users--; host.users == 0 && folder != "" && h.byFolder[folder] == host {
			delete(h.byFolder, folder)
			host.stop()
		}
	}, nil
}

func (h *yamlHosts) close() {
	h.mu.Lock()
	h.closed = true
	for _, host := range h.byFolder {
		host.stop()
	}
	h.mu.Unlock()
	h.running.Wait()
}

// cutOff matches what the interpreter says when the engine has stopped for a failure of its own, which it reports.
var cutOff = regexp.MustCompile(`(?m)^.*rpc error: .*resource monitor shut down.*\n?`)

// run answers as a language runtime's Run does.
func (h *yamlHosts) run(ctx context.Context, request yamlRequest, sink diag.Sink) (message string, reported bool, err error) {
	// A compiler needs the environment as it is now, and ends with the process that started it.
	reply := yamlReply{Elsewhere: true}
	if request.Source.Compiler == "" {
		reply, err = h.runIn(ctx, "", request)
	}
	if reply.Elsewhere {
		reply, err = h.runIn(ctx, request.Source.Dir, request)
	}
	output := newLineWriter(sink.Infoerrf)
	_, _ = io.WriteString(output, cutOff.ReplaceAllString(reply.Output, ""))
	output.flush()
	switch {
	// An interrupted program must not pass for one that declared all its resources.
	case ctx.Err() != nil || reply.Failed:
		return "", true, nil
	case err != nil:
		return err.Error(), false, nil
	}
	return "", false, nil
}

func (h *yamlHosts) runIn(ctx context.Context, folder string, request yamlRequest) (yamlReply, error) {
	if err := ctx.Err(); err != nil {
		return yamlReply{}, err
	}
	host, leave, err := h.join(folder)
	if err != nil {
		return yamlReply{}, err
	}
	defer leave()
	return host.run(ctx, request)
}

// yamlHost is one process that runs ServeYAML.
type yamlHost struct {
	stop func()
	// users is guarded by the lock of yamlHosts.
	users int

	sending  sync.Mutex
	requests *json.Encoder
	lastID   int
	// waiting has a channel for the reply to each ID.
	waiting sync.Map

	ended chan struct{}
	// exit and stderr may be read once it has ended.
	exit   error
	stderr bytes.Buffer
}

func startYAMLHost(running *sync.WaitGroup) (*yamlHost, error) {
	cmd, err := yamlCommand()
	if err != nil {
		return nil, err
	}
	input, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	host := &yamlHost{stop: stop, requests: json.NewEncoder(requests), ended: make(chan struct{})}
	replies, output := io.Pipe()
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", input, output, &host.stderr
	// It may have been started with interrupts ignored, but ends with its input too.
	context.AfterFunc(ctx, func() { _ = requests.Close() })
	running.Go(func() {
		host.exit = runProcess(ctx, cmd)
		stop()
		_, _ = input.Close(), output.Close()
	})
	running.Go(func() {
		defer close(host.ended)
		for decoder := json.NewDecoder(replies); ; {
			var reply yamlReply
			if decoder.Decode(&reply) != nil {
				break
			}
			if waiter, ok := host.waiting.LoadAndDelete(reply.ID); ok {
				waiter.(chan yamlReply) <- reply
			}
		}
		stop()
		_, _ = io.Copy(io.Discard, replies)
	})
	return host, nil
}

func (h *yamlHost) hasEnded() bool {
	select {
	case <-h.ended:
		return true
	default:
		return false
	}
}

func (h *yamlHost) run(ctx context.Context, request yamlRequest) (yamlReply, error) {
	replied := make(chan yamlReply, 1)
	h.sending.Lock()
	h.lastID++
	request.ID = h.lastID
	h.waiting.Store(request.ID, replied)
	err := h.requests.Encode(request)
	h.sending.Unlock()
	if err != nil {
		h.stop()
	}
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		go h.cancel(request.ID)
		select {
		case <-returned:
		case <-time.After(killDelay):
			h.stop()
		}
	})()
	select {
	case reply := <-replied:
		return reply, nil
	case <-h.ended:
	}
	if len(replied) > 0 {
		return <-replied, nil
	}
	return yamlReply{Output: h.stderr.String()}, errors.Join(errors.New("the YAML interpreter ended before the program did"), h.exit)
}

func (h *yamlHost) cancel(id int) {
	h.sending.Lock()
	defer h.sending.Unlock()
	_ = h.requests.Encode(yamlRequest{ID: id, Cancel: true})
}
