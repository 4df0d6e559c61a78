package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/program"
)

// The prefixes of an item's name in the names of its inputs, and the names of the buttons whose value is an item's name.
const (
	rowsInput             = "rows."
	typeOf, keyOf, rowsOf = "type:", "key:", "ids:"
	addButton, dropButton = "add", "drop"
)

const typeNull = "null"

var itemTypes = []option{
	{Value: program.TypeString, Label: "Text"}, {Value: program.TypeNumber, Label: "Number"}, {Value: program.TypeBoolean, Label: "Yes or no"},
	{Value: program.TypeArray, Label: "List"}, {Value: program.TypeObject, Label: "Pairs"},
}

// item is a value in the editor of a list or a map: the whole value, or a row at any depth.
type item struct {
	// id does not change when another row is removed, so a secret that only the browser holds stays in its row.
	id              int
	Type, Key, Text string
	Items           []*item

	// prepareForPage sets the remaining fields.
	Name, Label   string
	Keyed, Secret bool
	// Types are the row's choices of type. It is empty if the template declares the type.
	Types []option
}

// HasRows reports whether the item is a list or a map.
func (it *item) HasRows() bool { return it.Type == program.TypeArray || it.Type == program.TypeObject }

// HasLines reports whether the item's text needs an input of several lines.
func (it *item) HasLines() bool { return strings.Contains(it.Text, "\n") }

// IDs lists the IDs of the item's rows.
func (it *item) IDs() string {
	return strings.Join(lo.Map(it.Items, func(row *item, _ int) string { return strconv.Itoa(row.id) }), " ")
}

// itemOf parses a field's JSON value. A value of the wrong type becomes the first row, so that it is not lost.
func itemOf(field catalog.Field, text string) *item {
	if json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if whole := decodeItem(decoder); whole.Type == field.Type {
			return whole
		}
	}
	whole := &item{Type: field.Type}
	if text != "" {
		whole.Items = []*item{{Type: program.TypeString, Text: lineEnds.Replace(text)}}
	}
	return whole
}

// decodeItem reads valid JSON, and keeps the order of keys and the spelling of numbers.
func decodeItem(decoder *json.Decoder) *item {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case string:
		return &item{Type: program.TypeString, Text: lineEnds.Replace(token)}
	case json.Number:
		return &item{Type: program.TypeNumber, Text: token.String()}
	case bool:
		return &item{Type: program.TypeBoolean, Text: strconv.FormatBool(token)}
	case json.Delim:
		whole := &item{Type: lo.Ternary(token == '[', program.TypeArray, program.TypeObject)}
		for decoder.More() {
			key := json.Token("")
			if whole.Type == program.TypeObject {
				key, _ = decoder.Token()
			}
			row := decodeItem(decoder)
			row.id, row.Key, whole.Items = len(whole.Items), fmt.Sprint(key), append(whole.Items, row)
		}
		_, _ = decoder.Token()
		return whole
	}
	return &item{Type: typeNull}
}

// postedItem reads an item from a form, with the row added or removed that a button asked for.
func postedItem(form url.Values, name, itemType string) *item {
	it := &item{Type: form.Get(typeOf + name), Key: form.Get(keyOf + name), Text: lineEnds.Replace(form.Get(name))}
	if !it.HasRows() {
		return it
	}
	for _, id := range lo.Uniq(strings.Fields(form.Get(rowsOf + name))) {
		if number, err := strconv.Atoi(id); err == nil && form.Has(typeOf+name+"/"+id) && form.Get(dropButton) != name+"/"+id {
			row := postedItem(form, name+"/"+id, "")
			row.id, it.Items = number, append(it.Items, row)
		}
	}
	if form.Get(addButton) == name {
		it.addRow(itemType)
	}
	return it
}

// addRow adds an empty row. If all rows have one type, the new row has the shape of the last.
func (it *item) addRow(itemType string) {
	row := &item{Type: cmp.Or(lo.Ternary(itemType == program.TypeInteger, program.TypeNumber, itemType), program.TypeString)}
	if last, has := lo.Last(it.Items); has {
		if lo.EveryBy(it.Items, func(other *item) bool { return other.Type == last.Type }) {
			row = last.emptied()
		}
		row.id, row.Key = last.id+1, ""
	}
	it.Items = append(it.Items, row)
}

func (it *item) emptied() *item {
	blank := &item{id: it.id, Type: lo.Ternary(it.Type == typeNull, program.TypeString, it.Type), Key: it.Key}
	if it.Type == program.TypeObject {
		blank.Items = lo.Map(it.Items, func(row *item, _ int) *item { return row.emptied() })
	}
	return blank
}

func (it *item) isEmpty() bool {
	if it.HasRows() {
		return lo.EveryBy(it.Items, (*item).isEmpty)
	}
	return it.Type != typeNull && strings.TrimSpace(it.Text) == ""
}

// toJSON encodes the item without its empty rows, or says what is wrong. A named pair is kept even if its text is empty.
func (it *item) toJSON() (text, problem string) {
	trimmed := strings.TrimSpace(it.Text)
	switch {
	case it.Type == typeNull && trimmed == "":
		return typeNull, ""
	case it.Type == program.TypeNumber && (trimmed == typeNull || json.Unmarshal([]byte(trimmed), new(float64)) != nil):
		problem = "Enter a number, such as 8 or 2.5."
	case it.Type == program.TypeNumber, it.Type == program.TypeBoolean && (trimmed == "true" || trimmed == "false"):
		return trimmed, ""
	}
	if !it.HasRows() {
		return program.JSONText(it.Text), problem
	}
	var parts, keys []string
	for n, row := range it.Items {
		isPair := it.Type == program.TypeObject
		if row.isEmpty() && (!isPair || row.Key == "" || row.Type == program.TypeNumber || row.Type == program.TypeBoolean) {
			continue
		}
		part, inner := row.toJSON()
		if isPair && row.Key == "" {
			inner = "This value has no name. Give it one, or remove the row."
		} else if isPair && slices.Contains(keys, row.Key) {
			inner = "An earlier pair has the same name. Keep one."
		}
		if problem == "" && inner != "" {
			problem = fmt.Sprintf("Row %d: %s", n+1, inner)
		}
		parts, keys = append(parts, lo.Ternary(isPair, program.JSONText(row.Key)+":", "")+part), append(keys, row.Key)
	}
	return fmt.Sprintf(lo.Ternary(it.Type == program.TypeArray, "[%s]", "{%s}"), strings.Join(parts, ",")), problem
}

// prepareForPage sets the fields that the template needs. A list or a map with no rows gets an empty one to type in.
func (it *item) prepareForPage(name, label, itemType string, secret bool) {
	if it.Name, it.Label, it.Secret = name, label, secret; secret {
		it.Text = ""
	}
	if it.HasRows() && len(it.Items) == 0 {
		it.addRow(itemType)
	}
	for n, row := range it.Items {
		if row.Keyed = it.Type == program.TypeObject; itemType == "" {
			row.Types = itemTypes
		}
		if row.Type == typeNull {
			row.Types = append(slices.Clone(itemTypes), option{Value: typeNull, Label: "Nothing"})
		}
		row.prepareForPage(fmt.Sprint(name, "/", row.id), fmt.Sprint(label, ", row ", n+1), "", secret)
	}
}
