package yaml

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"time"
)

// Hosts are the processes that interpret an operation's YAML programs. Starting one takes longer than most
// programs do, so one serves them all, in the preview and the update. A program that cannot run there gets
// one for its folder, which lasts while it has work.
type Hosts struct {
	// RunProcess runs a command until it ends, and ends it with ctx. A program that is cancelled has KillDelay to stop.
	RunProcess func(ctx context.Context, cmd *exec.Cmd) error
	KillDelay  time.Duration

	mu sync.Mutex
	// byFolder has the common one under "".
	byFolder map[string]*process
	running  sync.WaitGroup
	closed   bool
}

// Warm starts the common process. The first program meets any failure again, and reports it.
func (h *Hosts) Warm() {
	if _, leave, err := h.join(""); err == nil {
		leave()
	}
}

func (h *Hosts) join(folder string) (host *process, leave func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, nil, errors.New("the operation has ended")
	}
	if host = h.byFolder[folder]; host == nil || host.hasEnded() {
		if host, err = h.start(); err != nil {
			return nil, nil, fmt.Errorf("starting the YAML interpreter: %w", err)
		}
		if h.byFolder == nil {
			h.byFolder = map[string]*process{}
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

// Close ends the processes.
func (h *Hosts) Close() {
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

// Run answers as a language runtime's Run does. The program's warnings and errors go to output.
func (h *Hosts) Run(ctx context.Context, request Request, output io.Writer) (message string, reported bool, err error) {
	// A compiler needs the environment as it is now, and ends with the process that started it.
	reply := response{Elsewhere: true}
	if request.Source.Compiler == "" {
		reply, err = h.runIn(ctx, "", request)
	}
	if reply.Elsewhere {
		reply, err = h.runIn(ctx, request.Source.Dir, request)
	}
	_, _ = io.WriteString(output, cutOff.ReplaceAllString(reply.Output, ""))
	switch {
	// An interrupted program must not pass for one that declared all its resources.
	case ctx.Err() != nil || reply.Failed:
		return "", true, nil
	case err != nil:
		return err.Error(), false, nil
	}
	return "", false, nil
}

func (h *Hosts) runIn(ctx context.Context, folder string, request Request) (response, error) {
	if err := ctx.Err(); err != nil {
		return response{}, err
	}
	host, leave, err := h.join(folder)
	if err != nil {
		return response{}, err
	}
	defer leave()
	return host.run(ctx, request)
}

// process is one process that runs Serve.
type process struct {
	stop      func()
	killDelay time.Duration
	// users is guarded by the lock of Hosts.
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

func (h *Hosts) start() (*process, error) {
	cmd, err := ownCommand()
	if err != nil {
		return nil, err
	}
	input, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	host := &process{stop: stop, killDelay: h.KillDelay, requests: json.NewEncoder(requests), ended: make(chan struct{})}
	replies, output := io.Pipe()
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", input, output, &host.stderr
	// It may have been started with interrupts ignored, but ends with its input too.
	context.AfterFunc(ctx, func() { _ = requests.Close() })
	h.running.Go(func() {
		host.exit = h.RunProcess(ctx, cmd)
		stop()
		_, _ = input.Close(), output.Close()
	})
	h.running.Go(func() {
		defer close(host.ended)
		for decoder := json.NewDecoder(replies); ; {
			var reply response
			if decoder.Decode(&reply) != nil {
				break
			}
			if waiter, ok := host.waiting.LoadAndDelete(reply.ID); ok {
				waiter.(chan response) <- reply
			}
		}
		stop()
		_, _ = io.Copy(io.Discard, replies)
	})
	return host, nil
}

func (h *process) hasEnded() bool {
	select {
	case <-h.ended:
		return true
	default:
		return false
	}
}

func (h *process) run(ctx context.Context, request Request) (response, error) {
	replied := make(chan response, 1)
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
		case <-time.After(h.killDelay):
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
	return response{Output: h.stderr.String()}, errors.Join(errors.New("the YAML interpreter ended before the program did"), h.exit)
}

func (h *process) cancel(id int) {
	h.sending.Lock()
	defer h.sending.Unlock()
	_ = h.requests.Encode(Request{ID: id, Cancel: true})
}

// ownCommand takes its requests on standard input, which has no size limit and which no other user can read.
func ownCommand() (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, Command)
	// Under a plugin's name the binary would serve the provider instead.
	cmd.Args[0] = "stackyard"
	return cmd, nil
}

// PluginCommand is the command that serves the request's plugin.
func (r Request) PluginCommand(env []string) (*exec.Cmd, error) {
	content, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	cmd, err := ownCommand()
	if err == nil {
		cmd.Env, cmd.Stdin = env, bytes.NewReader(content)
	}
	return cmd, err
}
