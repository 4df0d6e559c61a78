package language

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	pluginutil "github.com/pulumi/pulumi/pkg/v3/util/cmdutil"
	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// Info locates the program of a project whose files are in dir.
func Info(project *workspace.Project, dir string) (plugin.ProgramInfo, error) {
	programDir, entry, err := (&engine.Projinfo{Proj: project, Root: dir}).GetPwdMain()
	if err != nil {
		return plugin.ProgramInfo{}, err
	}
	return plugin.NewProgramInfo(dir, programDir, entry, project.Runtime.Options()), nil
}

// Install gets a program ready to run. host is used only for a runtime that is not Builtin.
func (l *Launchers) Install(ctx context.Context, name string, host plugin.LanguageRuntime, info plugin.ProgramInfo, sink diag.Sink) error {
	if Builtin(name) {
		_, err := l.install(ctx, name, info, sink)
		return err
	}
	_, err := l.installOnce(ctx, "official-"+name, info, sink, func(ctx context.Context, task installTask) (installed, error) {
		return nil, installWithOfficialPlugin(ctx, task, name, host)
	})
	return err
}

func installWithOfficialPlugin(ctx context.Context, task installTask, name string, host plugin.LanguageRuntime) error {
	// In the user's own folder the official plugin would install into their Python.
	if task.skipInstall || name == YAML || (name == Python && !task.inWorkFolder()) {
		return nil
	}
	// We do not know which files declare this runtime's dependencies, so every top-level file counts.
	inputs := func() string {
		entries, _ := os.ReadDir(task.RootDirectory())
		var paths []string
		for _, entry := range entries {
			if entry.Type().IsRegular() {
				paths = append(paths, filepath.Join(task.RootDirectory(), entry.Name()))
			}
		}
		return digestFiles(paths...)
	}
	done := stamp(filepath.Join(task.scratch, "receipt"))
	if done.matches(inputs()) {
		return nil
	}
	task.announce("Installing dependencies with pulumi-language-%s", name)
	return done.record(inputs, func() error {
		var stdout, stderr bytes.Buffer
		err := pluginutil.InstallDependencies(ctx, host, plugin.InstallDependenciesRequest{Info: task.ProgramInfo}, &stdout, &stderr)
		stdout.Write(stderr.Bytes())
		return toolError(ctx, "installing dependencies", err, &stdout)
	})
}

// Official starts a new process of a runtime's official plugin. The caller must close it.
func Official(ctx context.Context, host plugin.Host, plugins *plugin.Context, name string) (plugin.LanguageRuntime, error) {
	log := func(severity diag.Severity, message string) { host.Log(severity, "", message, 0) }
	if err := pkgworkspace.EnsureLanguageInstalled(ctx, name, log); err != nil {
		return nil, err
	}
	runtime, err := plugin.NewLanguageRuntime(host, plugins, name, plugins.Pwd)
	return runtime, ExplainMissingPlugin(name, err)
}

// ExplainMissingPlugin replaces the error for a missing official language plugin with one that says how to install it.
func ExplainMissingPlugin(name string, err error) error {
	if _, missing := errors.AsType[*workspace.MissingError](err); !missing {
		return err
	}
	return fmt.Errorf("the %[1]s runtime needs Pulumi's plugin pulumi-language-%[1]s, which is not on PATH: "+
		"install Pulumi (https://www.pulumi.com/docs/install), or run `pulumi plugin install language %[1]s`", name)
}
