package source

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/zeebo/blake3"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/network"
)

const (
	envFluxMaxBytes     = "FLUX_MAX_UNTAR_SIZE_BYTES"
	fluxMaxBytesDefault = 100 << 20
	fluxRetries         = 3
	// fluxAttemptTimeout keeps a stalled transfer from using up the whole run.
	fluxAttemptTimeout = 5 * time.Minute
)

// ErrArtifactGone means that Flux no longer serves an artifact. Its source's status names a newer one.
var ErrArtifactGone = errors.New("it has expired or been replaced (404 Not Found); resolve the source again")

// fluxRetryDelay is the wait before the first retry, and doubles for each of the others.
var fluxRetryDelay = time.Second

// digestAlgorithms are those that Flux can be set to use.
var digestAlgorithms = map[string]func() hash.Hash{
	"sha256": sha256.New,
	"sha384": sha512.New384,
	"sha512": sha512.New,
	"blake3": func() hash.Hash { return blake3.New() },
}

// WriteFluxArtifact downloads an artifact, verifies it against digest ("algorithm:hex", or the hex
// of SHA-256), and unpacks it without its symbolic links.
func (w Workspace) WriteFluxArtifact(ctx context.Context, address, digest string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("the Flux artifact has no http:// or https:// URL; check the status of its source")
	}
	return w.write("Flux artifact "+network.Location(u), func(f fetcher) (string, error) {
		if f.limits, err = fluxLimits(f.limits); err != nil {
			return "", err
		}
		verify, err := digestVerifier(digest)
		if err != nil {
			return "", err
		}
		spooled, err := f.spoolWithRetries(ctx, u)
		if err != nil {
			return "", err
		}
		defer spooled.discard()
		if err := verify(io.NewSectionReader(spooled.file, 0, spooled.size)); err != nil {
			return "", err
		}
		root := filepath.Join(f.storeDir, filesDir)
		return root, archive.Unpack(ctx, root, f.limits, false, func(u *archive.Unpacker) error {
			defer u.DropLinks()
			return u.Archive(spooled.file, spooled.size)
		})
	})
}

func fluxLimits(limits archive.Limits) (archive.Limits, error) {
	limits.BytesVariable = envFluxMaxBytes
	switch text := os.Getenv(envFluxMaxBytes); text {
	case "":
		limits.MaxBytes = fluxMaxBytesDefault
	case "-1":
		limits.MaxBytes = archive.BytesCeiling
	default:
		var ok bool
		if limits.MaxBytes, ok = archive.ParseSize(text); !ok {
			return archive.Limits{}, fmt.Errorf("%s is %q; set it to a positive number of bytes, or to -1 for no limit", envFluxMaxBytes, text)
		}
	}
	return limits.WithDefaults(), nil
}

func digestVerifier(digest string) (func(io.Reader) error, error) {
	algorithm, want, named := strings.Cut(strings.ToLower(digest), ":")
	if !named {
		algorithm, want = "sha256", algorithm
	}
	newHash, known := digestAlgorithms[algorithm]
	switch {
	case want == "":
		return nil, errors.New("it has no digest to verify; check the status of its source")
	case !known:
		return nil, fmt.Errorf("its digest is by %q; have Flux use sha256, sha384, sha512 or blake3", algorithm)
	}
	return func(content io.Reader) error {
		sum := newHash()
		if _, err := io.Copy(sum, content); err != nil {
			return err
		}
		if got := hex.EncodeToString(sum.Sum(nil)); got != want {
			return fmt.Errorf("its digest is %s:%s, not the expected %[1]s:%[3]s; have Flux reconcile its source", algorithm, got, want)
		}
		return nil
	}, nil
}

func (f fetcher) spoolWithRetries(ctx context.Context, address *url.URL) (spooledFile, error) {
	attempt := func() (spooledFile, error) {
		spooled, err := f.spoolOnce(ctx, address)
		status, answered := errors.AsType[network.StatusError](err)
		switch {
		case answered && status.Code == http.StatusNotFound:
			err = backoff.Permanent(ErrArtifactGone)
		case answered && status.Code < http.StatusInternalServerError && status.Code != http.StatusTooManyRequests, errors.As(err, new(archive.LimitError)):
			err = backoff.Permanent(err)
		}
		return spooled, err
	}
	doubling := &backoff.ExponentialBackOff{InitialInterval: fluxRetryDelay, Multiplier: 2, MaxInterval: time.Minute}
	return backoff.Retry(ctx, attempt, backoff.WithBackOff(doubling), backoff.WithMaxTries(fluxRetries+1), backoff.WithMaxElapsedTime(0))
}

func (f fetcher) spoolOnce(ctx context.Context, address *url.URL) (spooledFile, error) {
	ctx, cancel := context.WithTimeout(ctx, fluxAttemptTimeout)
	defer cancel()
	content, err := network.Download(ctx, address, f.limits)
	if err != nil {
		return spooledFile{}, err
	}
	defer func() { _ = content.Close() }()
	return f.spool(ctx, content)
}
