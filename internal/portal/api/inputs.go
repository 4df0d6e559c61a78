package api

// The inputs of routes. huma reads only exported fields, so these cannot embed each other.
type (
	with[Body any] struct{ Body Body }

	named struct {
		Name string `path:"name"`
	}
	// namedWith takes a pointer as Body if the body is optional.
	namedWith[Body any] struct {
		Name string `path:"name"`
		Body Body
	}

	numbered struct {
		ID int64 `path:"id"`
	}
	numberedWith[Body any] struct {
		ID   int64 `path:"id"`
		Body Body
	}
)
