package collisions

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/coal"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// crane turns a boom, which dips a hook.
const crane = `<robot name="crane">
<link name="base"><collision><geometry><cylinder radius="0.05" length="0.2"/></geometry></collision></link>
<link name="mast"/>
<link name="boom"><collision><origin xyz="0.2 0 0"/><geometry><box size="0.4 0.04 0.04"/></geometry></collision></link>
<link name="hook"><collision><geometry><sphere radius="0.03"/></geometry></collision></link>
<joint name="turn" type="revolute"><parent link="base"/><child link="mast"/><origin xyz="0 0 0.3"/><axis xyz="0 0 1"/><limit lower="-3" upper="3"/></joint>
<joint name="dip" type="revolute"><parent link="mast"/><child link="boom"/><axis xyz="0 1 0"/><limit lower="-2" upper="2"/></joint>
<joint name="end" type="fixed"><parent link="boom"/><child link="hook"/><origin xyz="0.4 0 0"/></joint>
</robot>`

const craneArm = "[[arm]]\ndriver = 'sim'\nurdf = 'crane.urdf'\n"

// awpEdge runs a subcommand among files, given as names and texts.
func awpEdge(t *testing.T, args string, files ...string) (output string, ok bool) {
	cmd := exec.Command(rig.Binary(t), strings.Fields(args)...)
	cmd.Dir, files = t.TempDir(), append([]string{"crane.urdf", crane}, files...)
	for i := 0; i < len(files); i += 2 {
		rig.Check(t, os.WriteFile(filepath.Join(cmd.Dir, files[i]), []byte(files[i+1]), 0o600))
	}
	text, err := cmd.CombinedOutput()
	return string(text), err == nil
}

func TestCheckSaysWhatIsWrongAndWhatIsNotGuarded(t *testing.T) {
	const on, obstacle, ball = "[arm.collision]\n", "[arm.collision]\n[[obstacle]]\n", "[[shape]]\nlink = 'hook'\nsphere_centre_m = [0, 0, 0]\n"
	urdf := func(old, edit string) []string { return []string{"crane.urdf", strings.Replace(crane, old, edit, 1)} }
	mesh := urdf(`<sphere radius="0.03"/>`, `<mesh filename="hook.stl"/>`)
	srdf := func(link string) []string {
		return []string{"a.srdf", "<robot>\n<disable_collisions link1='base' link2='" + link + "'/></robot>"}
	}
	for _, c := range []struct {
		text, want string
		valid      bool
		files      []string
	}{
		{on, "keeps 2 pairs of bodies 10 mm apart\narm_01: not checked for collisions: links with no geometry: mast", true, nil},
		{on + "srdf = 'a.srdf'", "keeps 1 pairs", true, srdf("hook")},
		{on + "srdf = 'a.srdf'", `:5: arm.collision.srdf: a.srdf: line 2: the URDF has no link "hok"`, false, srdf("hok")},
		{on + "allow = [['hook', 'tabel']]", `:5: arm.collision.allow: "tabel" is neither`, false, nil},
		{on + "margin_m = 10", ":5: arm.collision.margin_m", false, nil},
		{on, `no shapes cover the meshes of "hook"`, false, mesh},
		{on + "ignore = ['hook']", "links that are ignored: hook", true, mesh},
		{on + "shapes = 's.toml'", "keeps 2 pairs", true, append(mesh, "s.toml", ball+"radius_m = 0.03")},
		{on + "shapes = 's.toml'", "s.toml:4: shape.radius_m", false, []string{"s.toml", ball + "radius_m = 30"}},
		{on + "shapes = 's.toml'", "s.toml has no [[shape]]", false, []string{"s.toml", ""}},
		{on + "shapes = 's.toml'", "keeps 2 pairs", true, append(mesh, "s.toml", "\ufeff"+strings.ReplaceAll(ball+"radius_m = 0.03\n", "\n", "\r\n"))},
		{"tip = 'mast'\njoints = ['turn']\n" + on, "not checked for collisions: the motion of joints that the arm does not drive: dip\n", true, nil},
		{on + "shapes = 's.toml'", "the limit is 512", false, []string{"s.toml", strings.Repeat(ball+"radius_m = 0.03\n", 510)}},
		{on, `line 5: link "hook": its <sphere> is beyond the limit`, false, urdf("0.03", "30")},
		{on, `line 5: link "hook": <sphere radius="x">`, false, urdf("0.03", "x")},
		{"", "arm_01", true, urdf("0.03", "x")},
		{on, "boom against base, which touch or nearly do in every pose", true, urdf(`length="0.2"`, `length="0.6"`)},
		{obstacle + "box_min_m = [0, 0, 0]\nbox_max_m = [1, 0, 1]", ":7: obstacle.box_max_m: must be above", false, nil},
		{obstacle + "box_min_m = [0, 0, 0]\nbox_max_m = [400, 400, 400]", ":7: obstacle.box_max_m: [400 400 400] is beyond", false, nil},
		{obstacle + "sphere_centre_m = [1, 1, nan]\nradius_m = 1", ":6: obstacle.sphere_centre_m", false, nil},
		{obstacle + "cylinder_from_m = [1, 1, 1]\ncylinder_to_m = [1, 1, 2]", ":5: obstacle.radius_m: must be given", false, nil},
		{obstacle + "plane_point_m = [0, 0, 0]\nplane_normal = [0, 0, 0]", ":7: obstacle.plane_normal", false, nil},
		{obstacle + "plane_point_m = [0, 0, -1]\nplane_normal = [0, 0, -1]", "arm.rest: in the rest pose hook is 1330.0 mm inside", false, nil},
		{obstacle + "id = 'lamp'\nsphere_centre_m = [0.5, 0, 0.3]\nradius_m = 0.075", "in the rest pose hook is 5.0 mm inside lamp", false, nil},
		{obstacle + "box_min_m = [0.45, -0.1, 0.29]\nbox_max_m = [0.47, 0.1, 0.31]\nbox_rpy_rad = [0, 0, 1.57]", "mm inside obstacle_01", false, nil},
		{on + "allow = [['lamp', 'hook']]\n[[obstacle]]\nid = 'lamp'\nsphere_centre_m = [0.5, 0, 0.3]\nradius_m = 0.075", "keeps 3 pairs", true, nil},
		{on + strings.Repeat("[[obstacle]]\nsphere_centre_m = [2, 0, 0]\nradius_m = 1\n", 65), "limit of 64 obstacles", false, nil},
		{obstacle + "arms = ['left']\nsphere_centre_m = [2, 0, 0]\nradius_m = 1", ":6: obstacle.arms", false, nil},
		{coal.Table, "no arm is checked against table", false, nil},
	} {
		if output, ok := awpEdge(t, "check robot.toml", append([]string{"robot.toml", craneArm + c.text}, c.files...)...); ok != c.valid || !strings.Contains(output, c.want) {
			t.Errorf("%.200s\nlacks %q:\n%s", c.text, c.want, output)
		}
	}
}

func TestInitTurnsTheChecksOnWhereTheyWork(t *testing.T) {
	for want, urdf := range map[string]string{
		"\n[arm.collision]\n":                 crane,
		"python -m awp_edge.shapes":           strings.Replace(crane, `<sphere radius="0.03"/>`, `<mesh filename="hook.stl"/>`, 1),
		"It is off, because in the rest pose": strings.Replace(crane, `<geometry><cylinder`, `<origin xyz="0.4 0 0.3"/><geometry><cylinder`, 1),
	} {
		path := filepath.Join(t.TempDir(), "crane.urdf")
		rig.Check(t, os.WriteFile(path, []byte(urdf), 0o600))
		text := string(rig.Must(exec.Command(rig.Binary(t), "init", "--urdf", path).Output())(t))
		if output, ok := awpEdge(t, "check robot.toml", "robot.toml", text); !ok || !strings.Contains(text, want) || strings.Contains(output, "keeps") != (urdf == crane) {
			t.Errorf("%s\n%s", text, output)
		}
	}
}
