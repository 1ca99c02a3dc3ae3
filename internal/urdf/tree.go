package urdf

import (
	"slices"
	"strings"
)

// graph is the file's links and joints, not yet known to form a tree.
type graph struct {
	links   []string       // in the file's order
	lines   map[string]int // of each link
	edges   []edge
	centres map[string][3]float64
}

func buildTree(robot *element) (*Model, error) {
	g, err := readGraph(robot)
	if err != nil {
		return nil, err
	}
	above, below := map[string]edge{}, map[string][]edge{}
	for _, e := range g.edges {
		for _, link := range []string{e.parent, e.child} {
			if g.lines[link] == 0 {
				return nil, errorAt(e.line, "joint %q: there is no link %q", e.Name, link)
			}
		}
		if other, taken := above[e.child]; taken {
			return nil, errorAt(e.line, "link %q is the child of both %q and %q: a URDF is a tree and cannot hold a cycle", e.child, other.Name, e.Name)
		}
		above[e.child], below[e.parent] = e, append(below[e.parent], e)
	}
	root, err := g.findRoot(above)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(g.edges, func(e edge) bool { return e.floats && (e.parent != root || len(below[root]) > 1) }); i >= 0 {
		return nil, errorAt(g.edges[i].line, `joint %q: type "floating" is not supported, except between the root and all the rest`, g.edges[i].Name)
	}
	model := &Model{Name: robot.text("name")}
	var descend func(link Link)
	descend = func(link Link) {
		index := len(model.Links)
		link.Centre = g.centres[link.Name]
		model.Links = append(model.Links, link)
		for _, e := range below[link.Name] {
			descend(Link{Name: e.child, Parent: index, Joint: e.Joint})
		}
	}
	descend(Link{Name: root, Parent: -1, Joint: Joint{Type: Fixed}})
	if err := model.resolveMimics(); err != nil {
		return nil, err
	}
	return model, nil
}

func readGraph(robot *element) (*graph, error) {
	g := &graph{lines: map[string]int{}, centres: map[string][3]float64{}}
	lines := map[string]map[string]int{"link": g.lines, "joint": {}}
	for _, e := range robot.children {
		kind, name := e.Name.Local, e.text("name")
		seen, wanted := lines[kind]
		switch {
		case !wanted:
			continue
		case name == "":
			return nil, errorAt(e.line, "a <%s> has no name", kind)
		case strings.Contains(name, "${") || strings.Contains(name, "$("):
			return nil, errorAt(e.line, "%s %q: %s", kind, name, expandXacro)
		case seen[name] != 0:
			return nil, errorAt(e.line, "%s %q is already defined on line %d", kind, name, seen[name])
		case len(seen) == MaxLinks:
			return nil, errorAt(e.line, "the URDF has more than the limit of %d %ss", MaxLinks, kind)
		}
		seen[name] = e.line
		if kind == "link" {
			g.links, g.centres[name] = append(g.links, name), readCentre(e)
			continue
		}
		joint, err := readEdge(e)
		if err != nil {
			return nil, err
		}
		g.edges = append(g.edges, joint)
	}
	if len(g.links) == 0 {
		return nil, errorAt(robot.line, "<robot> has no <link>")
	}
	return g, nil
}

// readCentre refuses nothing, since only guesses rest on it.
func readCentre(link *element) (centre [3]float64) {
	r := &jointReader{element: link}
	if r.vector(link.child("inertial").child("origin"), "xyz", &centre); r.err != nil {
		return [3]float64{}
	}
	return centre
}

// findRoot climbs from every link. In a tree, each climb ends at the same one.
func (g *graph) findRoot(above map[string]edge) (string, error) {
	root, climbed := "", map[string]bool{}
	for _, link := range g.links {
		var trail []string
		for !climbed[link] {
			climbed[link], trail = true, append(trail, link)
			joint, attached := above[link]
			if !attached {
				if root != "" {
					return "", errorAt(g.lines[link], "no joints connect links %q and %q: a URDF has one root", root, link)
				}
				root = link
				break
			}
			link = joint.parent
			if start := slices.Index(trail, link); start >= 0 {
				return "", errorAt(joint.line, "joint %q closes a cycle through links %.300s", joint.Name, strings.Join(trail[start:], ", "))
			}
		}
	}
	return root, nil
}

// resolveMimics rewrites a mimic of a mimic in terms of the actuated joint behind them.
func (m *Model) resolveMimics() error {
	joints := map[string]*Joint{}
	for i := range m.Links {
		joints[m.Links[i].Joint.Name] = &m.Links[i].Joint
	}
	for _, link := range m.Links {
		joint, mimic := link.Joint, link.Joint.Mimic
		for hops := 0; mimic != nil; hops++ {
			leader := joints[mimic.Joint]
			if leader == nil || leader.Type == Fixed {
				return errorAt(joint.line, "joint %q mimics %q, which is not a movable joint", joint.Name, mimic.Joint)
			}
			if leader.Mimic == nil {
				break
			}
			if hops == len(m.Links) {
				return errorAt(joint.line, "joint %q mimics a cycle of mimic joints", joint.Name)
			}
			*mimic = Mimic{
				Joint:      leader.Mimic.Joint,
				Multiplier: mimic.Multiplier * leader.Mimic.Multiplier,
				Offset:     mimic.Multiplier*leader.Mimic.Offset + mimic.Offset,
			}
		}
	}
	return nil
}
