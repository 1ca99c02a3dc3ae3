package urdf_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/awp-edge/awp-edge/internal/urdf"
)

const clean = `<?xml version="1.0" encoding="UTF-8"?>
<robot name="bras">
  <link name="main"><visual><origin xyz="ignored"/><geometry><mesh filename="package://absent.stl"/></geometry></visual></link>
  <link name="socle"/><link name="doigt"/><link name="pouce"/>
  <joint name="épaule" type="revolute">
    <parent link="socle"/><child link="main"/>
    <origin xyz="0 0.5 -1"/><axis xyz="0 0 2"/>
    <limit lower="-1.5" upper="1.5" velocity="2"/>
  </joint>
  <joint name="serre" type="continuous">
    <parent link="main"/><child link="doigt"/><mimic joint="épaule" multiplier="2" offset="1"/>
  </joint>
  <joint name="suit" type="prismatic">
    <parent link="main"/><child link="pouce"/><mimic joint="serre" multiplier="-3" offset="0.5"/>
  </joint>
  <transmission><joint name="épaule"/></transmission>
</robot>`

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func parse(t *testing.T, text string) *urdf.Model {
	t.Helper()
	model, err := urdf.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestParseBuildsTheTree(t *testing.T) {
	model := parse(t, clean)
	shoulder := model.Joint("épaule")
	if model.Links[0].Name != "socle" || !slices.Equal(model.Path(model.Link("pouce")), []int{1, 3}) {
		t.Errorf("links: %+v", model.Links)
	}
	if shoulder.XYZ != [3]float64{0, 0.5, -1} || shoulder.Axis != [3]float64{0, 0, 1} || shoulder.Lower != -1.5 || shoulder.Velocity != 2 {
		t.Errorf("shoulder: %+v", shoulder)
	}
	if joint := model.Joint("serre"); !math.IsInf(joint.Upper, 1) || joint.Axis != [3]float64{1, 0, 0} {
		t.Errorf("continuous joint: %+v", joint)
	}
	if mimic := *model.Joint("suit").Mimic; mimic != (urdf.Mimic{Joint: "épaule", Multiplier: -6, Offset: -2.5}) {
		t.Errorf("mimic of a mimic: %+v", mimic)
	}
	if want := []string{"épaule"}; !slices.Equal(model.Actuated(), want) || !slices.Equal(model.Moving(3), want) {
		t.Errorf("actuated %v, moving %v", model.Actuated(), model.Moving(3))
	}
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	encode := func(as encoding.Encoding, label string) string {
		text, _ := as.NewEncoder().String(edited("UTF-8", label))
		return text
	}
	for name, text := range map[string]string{
		"Windows line ends":     edited("\n", "\r\n"),
		"byte-order mark":       "\ufeff" + clean,
		"UTF-16":                encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16"),
		"UTF-16 called UTF-8":   encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "UTF-8"),
		"Latin-1":               encode(charmap.ISO8859_1, "ISO-8859-1"),
		"other numbers":         edited(`"0 0.5 -1"`, "\" +0.0\t.5  −1E+00 \"", `"1.5"`, `"15e-1"`),
		"leftover xacro prefix": edited(`<robot `, `<robot xmlns:xacro="http://www.ros.org/wiki/xacro" `),
	} {
		t.Run(name, func(t *testing.T) {
			if got := parse(t, text); !reflect.DeepEqual(got, parse(t, clean)) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	var manyLinks strings.Builder
	for i := range urdf.MaxLinks + 1 {
		fmt.Fprintf(&manyLinks, `<link name="l%d"/>`, i)
	}
	for _, test := range [][2]string{
		{"", "no <robot>"},
		{"<sdf/>", "starts with <sdf>"},
		{clean[:400], "unexpected EOF"},
		{clean + clean, "follows the end"},
		{edited("é", "\xe9"), "line 5: invalid UTF-8"},
		{edited("<transmission>", `<xacro:include filename="a"/><transmission>`), "line 16: <xacro:include>: this is an unexpanded xacro file: run `xacro"},
		{edited(`"-1.5"`, `"${-pi/2}"`), "run `xacro"},
		{edited(`name="main"`, `name="$(arg prefix)main"`), "run `xacro"},
		{edited("0.5 -1", "0,5 -1"), `line 7: joint "épaule": <origin xyz="0 0,5 -1">: a comma`},
		{edited("0.5 -1", "0.5"), "expected 3 numbers, found 2"},
		{edited(`"-1.5"`, `"NaN"`), "not a finite number"},
		{edited(`"-1.5"`, `"2"`), "line 8: joint \"épaule\": its lower limit 2 is above"},
		{edited("<limit", "<limits"), "needs <limit"},
		{edited("<axis", "<origin"), "more than one <origin>"},
		{edited("0 0 2", "0 0 0"), "no direction"},
		{edited("continuous", "floating"), `"floating" is not supported`},
		{edited(`<link name="pouce"/>`, ""), `no link "pouce"`},
		{edited(`<link name="pouce"/>`, `<link name="main"/>`), "already defined on line 3"},
		{edited("<transmission>", `<link name="stray"/><transmission>`), "one root"},
		{edited(`child link="pouce"`, `child link="doigt"`), "cannot hold a cycle"},
		{edited(`parent link="socle"`, `parent link="doigt"`), "closes a cycle through links main, doigt"},
		{edited(`parent link="socle"`, `parent link="main"`), "closes a cycle through links main"},
		{edited(`mimic joint="épaule"`, `mimic joint="suit"`), "cycle of mimic joints"},
		{edited(`mimic joint="épaule"`, `mimic joint="absent"`), "not a movable joint"},
		{"<robot>" + manyLinks.String() + "</robot>", "limit of 1024 links"},
		{"<robot>" + strings.Repeat("<a>", 1e5), "nested more than"},
		{clean + strings.Repeat(" ", urdf.MaxBytes), "limit of 8 MiB"},
	} {
		if _, err := urdf.Parse([]byte(test[0])); err == nil || !strings.Contains(err.Error(), test[1]) {
			t.Errorf("got %v, want %s", err, test[1])
		}
	}
}

func TestEndlessFileIsRefused(t *testing.T) {
	data, err := urdf.ReadFile("/dev/zero")
	if err == nil {
		_, err = urdf.Parse(data)
	}
	if err == nil || !strings.Contains(err.Error(), "limit of 8 MiB") {
		t.Error(err)
	}
}

func TestSoftLimitsAndMimicsNarrowARange(t *testing.T) {
	for follower, want := range map[string][2]float64{
		`<mimic joint="a"/>`: {-1.5, 1.8},
		`<mimic joint="a" multiplier="-2" offset="1"/><limit lower="0" upper="3"/>`:                {-1, 0.5},
		`<mimic joint="a"/><limit lower="-9" upper="9"/><safety_controller soft_upper_limit="1"/>`: {-1.5, 1},
		`<mimic joint="a"/><limit lower="2" upper="3"/>`:                                           {-1.5, 1.8},
	} {
		model, err := urdf.Parse([]byte(`<robot name="r"><link name="0"/><link name="1"/><link name="2"/>
			<joint name="a" type="revolute"><parent link="0"/><child link="1"/><limit lower="-2" upper="2"/>
				<safety_controller soft_lower_limit="-1.5" soft_upper_limit="1.8"/></joint>
			<joint name="b" type="revolute"><parent link="1"/><child link="2"/>` + follower + `</joint></robot>`))
		if err != nil {
			t.Fatal(err)
		}
		if low, high := model.Narrow("a", -2, 2); [2]float64{low, high} != want {
			t.Errorf("%s: %v to %v, want %v", follower, low, high, want)
		}
	}
}
