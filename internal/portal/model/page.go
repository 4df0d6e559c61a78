package model

import "strconv"

// The sizes of a page.
const (
	PageSizeDefault = 25
	MaxPageSize     = 500
)

// Page is a part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page, if there is one"`
}

// Paging picks a part of a list.
type Paging struct {
	Cursor string `query:"cursor" doc:"The last page's next"`
	Limit  int    `query:"limit" minimum:"0" maximum:"500" doc:"The default is 25"`
}

// Size is the number of items on the page.
func (p Paging) Size() int {
	if p.Limit <= 0 {
		return PageSizeDefault
	}
	return min(p.Limit, MaxPageSize)
}

// Number parses the cursor of a list that is sorted by descending ID.
func (p Paging) Number() (int64, error) {
	if p.Cursor == "" {
		return 0, nil
	}
	number, err := strconv.ParseInt(p.Cursor, 10, 64)
	if err != nil {
		return 0, Invalid("cursor", "Give the next of an earlier page.")
	}
	return number, nil
}

// NewPage makes a page of rows. Query for one row more than the page's size: the extra row shows that there is a next page.
func NewPage[Row, View any](paging Paging, rows []Row, view func(Row) View, cursor func(Row) string) Page[View] {
	if size := paging.Size(); len(rows) > size {
		return Page[View]{Items: Map(rows[:size], view), Next: cursor(rows[size-1])}
	}
	return Page[View]{Items: Map(rows, view)}
}

// Map converts each row. It never returns nil, which JSON would encode as null.
func Map[Row, View any](rows []Row, view func(Row) View) []View {
	views := make([]View, len(rows))
	for i, row := range rows {
		views[i] = view(row)
	}
	return views
}
