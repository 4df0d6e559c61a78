package source

import (
	"context"
	"errors"
)

func (f fetcher) fetchGit(context.Context, string) (Tree, error) {
	return Tree{}, errors.New("git sources are not supported; use a folder, an archive or an OCI artifact")
}
