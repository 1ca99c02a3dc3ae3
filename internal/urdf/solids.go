package urdf

import "slices"

// Solid is one <collision> of a link, in metres.
type Solid struct {
	Link string
	// Form is box, sphere, cylinder, capsule or mesh. Only a box has a Size.
	Form           string
	XYZ, RPY, Size [3]float64
	Radius, Length float64
	Line           int
}

// Solids reads a description's collision geometry. Parse does not, so a mistake there hurts only those who need it.
func Solids(data []byte) (solids []Solid, _ error) {
	robot, err := readRobot(newDecoder(data))
	if err != nil {
		return nil, err
	}
	for _, link := range robot.children {
		r := &jointReader{element: link}
		for _, e := range link.children {
			if link.Name.Local == "link" && e.Name.Local == "collision" {
				solids = append(solids, r.solid(e))
			}
		}
		if r.err != nil {
			return nil, r.err
		}
	}
	return solids, nil
}

func (r *jointReader) solid(collision *element) Solid {
	shapes := collision.child("geometry").children
	if len(shapes) != 1 {
		r.fail(collision, "a <collision> needs a <geometry> with one shape")
		return Solid{}
	}
	shape := shapes[0]
	s := Solid{Link: r.text("name"), Form: shape.Name.Local, Line: shape.line}
	r.vector(collision.child("origin"), "xyz", &s.XYZ)
	r.vector(collision.child("origin"), "rpy", &s.RPY)
	r.vector(shape, "size", &s.Size)
	r.numbers(shape, "radius", &s.Radius)
	r.numbers(shape, "length", &s.Length)
	needs, known := map[string][]string{"box": {"size"}, "sphere": {"radius"}, "cylinder": {"radius", "length"}, "capsule": {"radius", "length"}, "mesh": nil}[s.Form]
	if !known {
		r.fail(shape, "<%s> is no box, sphere, cylinder, capsule or mesh", s.Form)
	}
	if slices.ContainsFunc(needs, func(name string) bool { return shape.text(name) == "" }) || min(s.Size[0], s.Size[1], s.Size[2], s.Radius, s.Length) < 0 {
		r.fail(shape, "a <%s> needs %q, and nothing below 0", s.Form, needs)
	}
	return s
}

// DisabledPairs reads the links that an SRDF exempts from collision checks.
func DisabledPairs(data []byte, model *Model) (pairs [][2]string, _ error) {
	robot, err := readRobot(newDecoder(data))
	if err != nil {
		return nil, err
	}
	for _, e := range robot.children {
		switch pair := [2]string{e.text("link1"), e.text("link2")}; e.Name.Local {
		case "link":
			return nil, errorAt(e.line, "it has a <link>, so it is a URDF and not an SRDF")
		case "disable_default_collisions":
			return nil, errorAt(e.line, "<disable_default_collisions> is not supported: list each pair in a <disable_collisions>")
		case "disable_collisions":
			for _, link := range pair {
				if model.Link(link) < 0 {
					return nil, errorAt(e.line, "the URDF has no link %q", link)
				}
			}
			pairs = append(pairs, pair)
		}
	}
	return pairs, nil
}
