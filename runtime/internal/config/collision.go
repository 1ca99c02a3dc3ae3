package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/urdf"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
)

const (
	defaultMarginM = 0.01
	fitCommand     = "python -m awp_edge.shapes robot.urdf shapes.toml"
)

type obstacle struct {
	collision.Body
	table *table
	arms  []string // nil for all
}

func (l *loader) readObstacles(t *table) {
	for i, t := range t.tableArray("obstacle") {
		if i == collision.MaxObstacles {
			t.fail("id", "there are more than the limit of %d obstacles", collision.MaxObstacles)
		}
		o := obstacle{Body: collision.Body{Name: l.id(t, fmt.Sprintf("obstacle_%02d", i+1)), Obstacle: true}, table: t, arms: t.texts("arms", nil)}
		o.Shapes = []collision.Shape{readSolid(t, maxObstacleM)}
		l.obstacles = append(l.obstacles, o)
	}
}

// checkObstacles refuses one that would guard nothing.
func (l *loader) checkObstacles(arms []Arm) {
	var guarded []string
	for i := range arms {
		if arm := &arms[i]; arm.Collision != nil {
			guarded = append(guarded, arm.Device.ID)
		} else if len(l.obstacles) > 0 {
			arm.Unguarded = []string{"all of it, since it has no [arm.collision]"}
		}
	}
	for _, o := range l.obstacles {
		if len(guarded) == 0 {
			o.table.fail("id", "no arm is checked against %s: add [arm.collision], which may be empty", o.Name)
		} else if o.arms != nil && (len(o.arms) == 0 || len(without(o.arms, guarded)) > 0) {
			o.table.fail("arms", "must list some of the arms that have [arm.collision]: %s", quoted(guarded))
		}
	}
}

// readCollision fills in arm.Collision. The rest of the arm must be sound.
func (l *loader) readCollision(armTable *table, model *urdf.Model, arm *Arm) {
	t, before := armTable.table("collision"), len(armTable.mistakes)
	spec := &collision.Spec{Margin: t.between("margin_m", defaultMarginM, 0.002, 0.5)}
	spec.Bodies, arm.Unguarded = l.readLinks(t, model, arm)
	for _, o := range l.obstacles {
		if model.Link(o.Name) >= 0 {
			o.table.fail("id", "%q is also the name of a link", o.Name)
		} else if o.arms == nil || slices.Contains(o.arms, arm.Device.ID) {
			spec.Bodies = append(spec.Bodies, o.Body)
		}
	}
	allowed := l.readAllowed(t, model)
	chain, err := kinematics.New(model, arm.Device.Tip, arm.Device.Joints)
	if len(t.mistakes) > before || err != nil {
		return
	}
	if names := undriven(model, chain, spec.Bodies); len(names) > 0 {
		arm.Unguarded = append(arm.Unguarded, "the motion of joints that the arm does not drive: "+strings.Join(names, ", "))
	}
	touching := spec.ChoosePairs(chain,
		func(joint int) bool { return slices.Contains(arm.Device.Grasping, arm.Device.Joints[joint].Name) },
		func(a, b *collision.Body) bool {
			return allowed[[2]string{a.Name, b.Name}] || allowed[[2]string{b.Name, a.Name}]
		})
	for _, pair := range touching {
		arm.Unguarded = append(arm.Unguarded, fmt.Sprintf("%s against %s, which touch or nearly do in every pose", spec.Bodies[pair[0]].Name, spec.Bodies[pair[1]].Name))
	}
	if len(spec.Pairs) > collision.MaxPairs {
		armTable.fail("collision", "%d pairs are more than the limit of %d: list those that cannot meet in allow, or in an SRDF", len(spec.Pairs), collision.MaxPairs)
		return
	}
	arm.Collision = spec
	scene := collision.NewScene(spec, chain)
	scene.Place(arm.Device.Rest)
	for pair, margin := range spec.Margins {
		if metres := scene.Distance(pair, margin, nil); metres < margin {
			armTable.fail("rest", "in the rest pose %s, and the margin is %.3g mm: choose another pose, or allow the pair in [arm.collision]",
				spec.Describe(pair, metres), 1e3*margin)
		}
	}
}

// undriven lists the joints that can move a body, and that the chain takes to stand still.
func undriven(model *urdf.Model, chain *kinematics.Chain, bodies []collision.Body) (names []string) {
	for _, body := range bodies {
		names = append(names, without(model.Moving(body.Frame), names)...)
	}
	for _, joint := range chain.Joints() {
		names = without(names, []string{joint.Name})
	}
	return names
}

// readLinks gives each link the URDF's shapes and those of the shapes file. It says which are left without.
func (l *loader) readLinks(t *table, model *urdf.Model, arm *Arm) (bodies []collision.Body, notes []string) {
	before := len(t.mistakes)
	shapes, ignored := l.readShapesFile(t, model), t.texts("ignore", nil)
	for _, name := range ignored {
		if model.Link(name) < 0 {
			t.fail("ignore", "the URDF has no link %q", name)
		}
	}
	solids, err := urdf.Solids(arm.Device.URDF)
	if err != nil {
		t.fail("shapes", "in the URDF, %v", err)
	}
	var uncovered, bare []string
	for _, solid := range solids {
		if solid.Form == "mesh" && shapes[solid.Link] == nil && !slices.Contains(ignored, solid.Link) {
			uncovered = append(uncovered, solid.Link)
		}
	}
	for _, solid := range solids {
		if shape := shapeOf(solid); max(shape.Pose.Position.Norm(), 2*shape.Half.Norm(), shape.Radius) > maxLinkM {
			t.fail("shapes", "in the URDF, line %d: link %q: its <%s> is beyond the limit of %d m; lengths are in metres", solid.Line, solid.Link, solid.Form, maxLinkM)
		} else if solid.Form != "mesh" {
			shapes[solid.Link] = append(shapes[solid.Link], shape)
		}
	}
	count := 0
	for frame, link := range model.Links {
		switch {
		case slices.Contains(ignored, link.Name):
		case shapes[link.Name] == nil:
			bare = append(bare, link.Name)
		default:
			bodies, count = append(bodies, collision.Body{Name: link.Name, Frame: frame, Shapes: shapes[link.Name]}), count+len(shapes[link.Name])
		}
	}
	switch {
	case len(t.mistakes) > before:
	case len(uncovered) > 0:
		t.fail("shapes", "no shapes cover the meshes of %s: run `%s` and name its file here, or list the links in ignore", quoted(slices.Compact(uncovered)), fitCommand)
	case count == 0:
		t.fail("shapes", "no link has any geometry: add <collision> to the URDF, or name a file of shapes here")
	case count > collision.MaxShapes:
		t.fail("shapes", "the links have %d shapes, and the limit is %d", count, collision.MaxShapes)
	}
	if len(bare) > 0 {
		notes = append(notes, "links with no geometry: "+strings.Join(bare, ", "))
	}
	if len(ignored) > 0 {
		notes = append(notes, "links that are ignored: "+strings.Join(ignored, ", "))
	}
	return bodies, notes
}

// readShapesFile reports that file's mistakes with its own name and lines.
func (l *loader) readShapesFile(t *table, model *urdf.Model) map[string][]collision.Shape {
	shapes, path := map[string][]collision.Shape{}, l.path(t.text("shapes", ""))
	if path == "" {
		return shapes
	}
	data, err := readFile(path)
	var file *table
	if err == nil {
		file, err = readDocument(path, data)
	}
	if err == nil {
		for _, t := range file.tableArray("shape") {
			link := t.text("link", "")
			if model.Link(link) < 0 {
				t.fail("link", "the URDF has no link %q", link)
			}
			shape := readSolid(t, maxLinkM)
			if shapes[link] = append(shapes[link], shape); shape.Form == collision.Plane {
				t.fail("plane_point_m", "only an obstacle can be a plane")
			}
		}
		if err = file.finish(); err == nil && len(shapes) == 0 {
			err = fmt.Errorf("%s has no [[shape]]", path)
		}
	}
	if mistakes := (Mistakes{}); errors.As(err, &mistakes) {
		t.mistakes = append(t.mistakes, mistakes...)
	} else if err != nil {
		t.fail("shapes", "%v", err)
	}
	return shapes
}

func (l *loader) readAllowed(t *table, model *urdf.Model) map[[2]string]bool {
	pairs := get(t, "allow", `a list of pairs, such as [["finger", "table"]]`, nil, listOf(func(value any) (pair [2]string, _ bool) {
		names, ok := listOf(as[string])(value)
		copy(pair[:], names)
		return pair, ok && len(names) == 2
	}))
	for _, pair := range pairs {
		for _, name := range pair {
			if model.Link(name) < 0 && !slices.ContainsFunc(l.obstacles, func(o obstacle) bool { return o.Name == name }) {
				t.fail("allow", "%q is neither a link nor an obstacle", name)
			}
		}
	}
	if path := t.text("srdf", ""); path != "" {
		data, err := readFile(l.path(path))
		var disabled [][2]string
		if err == nil {
			disabled, err = urdf.DisabledPairs(data, model)
		}
		if pairs = append(pairs, disabled...); err != nil {
			t.fail("srdf", "%s: %v", path, err)
		}
	}
	allowed := map[[2]string]bool{}
	for _, pair := range pairs {
		allowed[pair] = true
	}
	return allowed
}
