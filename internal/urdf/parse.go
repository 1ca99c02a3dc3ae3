package urdf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxDepth bounds the nesting of elements. Real files reach about eight.
const maxDepth = 64

const expandXacro = "this is an unexpanded xacro file: run `xacro FILE > robot.urdf` and use robot.urdf"

// element is an XML element, kept down to the shape in a link's <collision>.
type element struct {
	xml.StartElement
	line     int
	children []*element
}

func (e *element) attribute(name string) (value string, present bool) {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return strings.TrimSpace(a.Value), true
		}
	}
	return "", false
}

// child is the first with this tag, or an empty element.
func (e *element) child(tag string) *element {
	for _, child := range e.children {
		if child.Name.Local == tag {
			return child
		}
	}
	return &element{}
}

func (e *element) text(name string) string {
	value, _ := e.attribute(name)
	return value
}

// ReadFile reads no more of a file than Parse needs to accept or refuse it.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxBytes+1))
}

// Parse reads a description. An error names the line at fault.
func Parse(data []byte) (*Model, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the URDF is larger than the limit of %d MiB", MaxBytes>>20)
	}
	robot, err := readRobot(newDecoder(data))
	if err != nil {
		return nil, err
	}
	return buildTree(robot)
}

// unparsed matches a comment, or CDATA, in which none starts.
var unparsed = regexp.MustCompile(`(?s)<!--.*?(?:-->|\z)|<!\[CDATA\[.*?(?:\]\]>|\z)`)

// blankComment keeps only a comment's line breaks. XML forbids "--" in one, but ROS allows it and vendors write it.
func blankComment(text []byte) []byte {
	if !bytes.HasPrefix(text, []byte("<!--")) || !bytes.HasSuffix(text[4:], []byte("-->")) {
		return text
	}
	return []byte("<!--" + strings.Repeat("\n", bytes.Count(text, []byte("\n"))) + "-->")
}

// newDecoder goes by the byte-order mark if there is one, else by the XML declaration.
func newDecoder(data []byte) *xml.Decoder {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	decoder := xml.NewDecoder(bytes.NewReader(unparsed.ReplaceAllFunc(text, blankComment)))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if !bytes.Equal(text, data) {
			return input, nil
		}
		return charset.NewReaderLabel(label, input)
	}
	return decoder
}

func readRobot(decoder *xml.Decoder) (*element, error) {
	document := &element{}
	open := []*element{document}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if strings.Contains(token.Name.Space, "xacro") {
				return nil, errorAt(line, "<xacro:%s>: %s", token.Name.Local, expandXacro)
			}
			if len(open) > maxDepth {
				return nil, errorAt(line, "elements are nested more than %d deep", maxDepth)
			}
			child, parent := &element{StartElement: token, line: line}, open[len(open)-1]
			if len(open) <= 5 {
				parent.children = append(parent.children, child)
			}
			open = append(open, child)
		case xml.EndElement:
			open = open[:len(open)-1]
		}
	}
	if len(document.children) == 0 {
		return nil, errors.New("not a URDF file: it has no <robot> element")
	}
	if first := document.children[0]; first.Name.Local != "robot" {
		return nil, errorAt(first.line, "not a URDF file: it starts with <%s>, not <robot>", first.Name.Local)
	}
	if len(document.children) > 1 {
		return nil, errorAt(document.children[1].line, "an element follows the end of <robot>")
	}
	return document.children[0], nil
}
