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

// Pool manages the processes that interpret an operation's YAML programs. Starting a process takes longer than most
// programs do, so one shared process runs them all, in the preview and the update. A program that needs a compiler or
// another working directory runs in a process for its folder, which ends when it is idle.
type Pool struct {
	// RunProcess runs a command until it ends, and ends it with ctx. A program that is cancelled has KillDelay to stop.
	RunProcess func(ctx context.Context, cmd *exec.Cmd) error
	KillDelay  time.Duration

	mu sync.Mutex
	// byFolder has the shared process under "".
	byFolder map[string]*process
	running  sync.WaitGroup
	closed   bool
}

// Warm starts the shared process. It ignores a failure, which the first program will meet again and report.
func (p *Pool) Warm() {
	if _, release, err := p.acquire(""); err == nil {
		release()
	}
}

func (p *Pool) acquire(folder string) (proc *process, release func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, nil, errors.New("the operation has ended")
	}
	if proc = p.byFolder[folder]; proc == nil || proc.hasEnded() {
		if proc, err = p.start(); err != nil {
			return nil, nil, fmt.Errorf("starting the YAML interpreter: %w", err)
		}
		if p.byFolder == nil {
			p.byFolder = map[string]*process{}
		}
		p.byFolder[folder] = proc
	}
	proc.users++
	return proc, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if proc.users--; proc.users == 0 && folder != "" && p.byFolder[folder] == proc {
			delete(p.byFolder, folder)
			proc.stop()
		}
	}, nil
}

// Close ends the processes.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, proc := range p.byFolder {
		proc.stop()
	}
	p.mu.Unlock()
	p.running.Wait()
}

// monitorShutDown matches the interpreter's errors after the engine has stopped. They are noise, since the engine
// reports why it stopped.
var monitorShutDown = regexp.MustCompile(`(?m)^.*rpc error: .*resource monitor shut down.*\n?`)

// Run runs a program, with the same results as plugin.LanguageRuntime's Run. The program's warnings and errors go to output.
func (p *Pool) Run(ctx context.Context, request Request, output io.Writer) (message string, reported bool, err error) {
	// A program with a compiler skips the shared process: the compiler needs the current environment, and can only be
	// stopped by ending the process that started it.
	reply := response{Elsewhere: true}
	if request.Source.Compiler == "" {
		reply, err = p.runIn(ctx, "", request)
	}
	if reply.Elsewhere {
		reply, err = p.runIn(ctx, request.Source.Dir, request)
	}
	_, _ = io.WriteString(output, monitorShutDown.ReplaceAllString(reply.Output, ""))
	switch {
	// An interrupted program must not pass for one that declared all its resources.
	case ctx.Err() != nil || reply.Failed:
		return "", true, nil
	case err != nil:
		return err.Error(), false, nil
	}
	return "", false, nil
}

func (p *Pool) runIn(ctx context.Context, folder string, request Request) (response, error) {
	if err := ctx.Err(); err != nil {
		return response{}, err
	}
	proc, release, err := p.acquire(folder)
	if err != nil {
		return response{}, err
	}
	defer release()
	return proc.run(ctx, request)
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
	// exit and stderr may be read once ended is closed.
	exit   error
	stderr bytes.Buffer
}

func (p *Pool) start() (*process, error) {
	cmd, err := interpreterCommand()
	if err != nil {
		return nil, err
	}
	input, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	proc := &process{stop: stop, killDelay: p.KillDelay, requests: json.NewEncoder(requests), ended: make(chan struct{})}
	replies, output := io.Pipe()
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", input, output, &proc.stderr
	// The process may have inherited an ignored SIGINT, so also close its input, which ends it.
	context.AfterFunc(ctx, func() { _ = requests.Close() })
	p.running.Go(func() {
		proc.exit = p.RunProcess(ctx, cmd)
		stop()
		_, _ = input.Close(), output.Close()
	})
	p.running.Go(func() {
		defer close(proc.ended)
		for decoder := json.NewDecoder(replies); ; {
			var reply response
			if decoder.Decode(&reply) != nil {
				break
			}
			if waiter, ok := proc.waiting.LoadAndDelete(reply.ID); ok {
				waiter.(chan response) <- reply
			}
		}
		stop()
		_, _ = io.Copy(io.Discard, replies)
	})
	return proc, nil
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) run(ctx context.Context, request Request) (response, error) {
	replied := make(chan response, 1)
	p.sending.Lock()
	p.lastID++
	request.ID = p.lastID
	p.waiting.Store(request.ID, replied)
	err := p.requests.Encode(request)
	p.sending.Unlock()
	if err != nil {
		p.stop()
	}
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		go p.cancel(request.ID)
		select {
		case <-returned:
		case <-time.After(p.killDelay):
			p.stop()
		}
	})()
	select {
	case reply := <-replied:
		return reply, nil
	case <-p.ended:
	}
	if len(replied) > 0 {
		return <-replied, nil
	}
	return response{Output: p.stderr.String()}, errors.Join(errors.New("the YAML interpreter ended before the program did"), p.exit)
}

func (p *process) cancel(id int) {
	p.sending.Lock()
	defer p.sending.Unlock()
	_ = p.requests.Encode(Request{ID: id, Cancel: true})
}

// interpreterCommand runs Serve in our own binary. Requests go on standard input, which has no size limit and which no
// other user can read.
func interpreterCommand() (*exec.Cmd, error) {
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
	cmd, err := interpreterCommand()
	if err == nil {
		cmd.Env, cmd.Stdin = env, bytes.NewReader(content)
	}
	return cmd, err
}
