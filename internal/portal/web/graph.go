package web

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// The sizes of the link graph. It has three columns: the producers, the instance, and the consumers.
const (
	boxWidth, boxHeight = 160, 32
	columnStep, rowStep = 200, 44
	maxBoxes            = 6
	maxLetters          = 20
)

// graph is the picture of an instance's links. Arrows point the way that values go.
type graph struct {
	Width, Height int
	Boxes         []box
	Arrows        []string
	// Uses and UsedBy have the links grouped by the other instance.
	Uses, UsedBy [][]model.Neighbour
}

func byInstance(links []model.Neighbour) [][]model.Neighbour {
	return lo.PartitionBy(links, func(n model.Neighbour) string { return n.Instance })
}

type box struct {
	X, Y         int
	Label, Class string
}

// graphOf is nil for an instance with no links.
func graphOf(i model.InstanceDetail) *graph {
	columns := lo.Filter([][]box{boxesOf(i.Uses), {{Label: i.Name, Class: "self"}}, boxesOf(i.UsedBy)}, func(column []box, _ int) bool { return len(column) > 0 })
	if len(columns) == 1 {
		return nil
	}
	rows := len(lo.MaxBy(columns, func(a, b []box) bool { return len(a) > len(b) }))
	g := &graph{Width: (len(columns)-1)*columnStep + boxWidth + 2, Height: (rows-1)*rowStep + boxHeight + 2}
	g.Uses, g.UsedBy = byInstance(i.Uses), byInstance(i.UsedBy)
	for c, column := range columns {
		for r := range column {
			b := &column[r]
			b.X, b.Y, b.Label = 1+c*columnStep, 1+(rows-len(column))*rowStep/2+r*rowStep, lo.Ellipsis(b.Label, maxLetters)
			for _, from := range lo.NthOrEmpty(columns[:c], -1) {
				g.Arrows = append(g.Arrows, arrow(from.X+boxWidth, from.Y+boxHeight/2, b.X, b.Y+boxHeight/2))
			}
		}
		g.Boxes = append(g.Boxes, column...)
	}
	return g
}

func boxesOf(neighbours []model.Neighbour) (boxes []box) {
	instances := byInstance(neighbours)
	for n, links := range instances {
		if n == maxBoxes-1 && len(instances) > maxBoxes {
			return append(boxes, box{Label: fmt.Sprint(len(instances)-n, " more")})
		}
		boxes = append(boxes, box{Label: links[0].Instance, Class: lo.Ternary(lo.SomeBy(links, func(n model.Neighbour) bool { return n.Outdated }), warn, "")})
	}
	return boxes
}

func arrow(x1, y1, x2, y2 int) string {
	middle := (x1 + x2) / 2
	return fmt.Sprintf("M%d %d C%d %d %d %d %d %d m-7 -4 l7 4 l-7 4", x1, y1, middle, y1, middle, y2, x2, y2)
}
