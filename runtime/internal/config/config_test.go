package config_test

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/urdf"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// serialArm stands for a hardware driver.
type serialArm struct{ hal.ArmDriver }

func (serialArm) Describe(arm hal.ArmConfig) (hal.ArmInfo, error) {
	var options struct {
		Port string `toml:"port"`
	}
	return hal.ArmInfo{RateHz: 100}, arm.Options.Decode(&options)
}

var drivers = hal.Drivers{
	Arms:    map[string]hal.ArmDriver{"sim": sim.ArmDriver{}, "serial": serialArm{}},
	Cameras: map[string]hal.CameraDriver{"sim": sim.CameraDriver{}},
	Sensors: map[string]hal.SensorDriver{"sim": sim.SensorDriver{}},
}

// anArm takes lines 1 to 3.
const anArm = "[[arm]]\ndriver = 'sim'\nurdf = 'builtin'\n"

func parse(t *testing.T, text string, simulate bool) *config.Robot {
	t.Helper()
	robot, err := config.Parse("robot.toml", []byte(text), drivers, simulate)
	if err != nil {
		t.Fatal(err)
	}
	return robot
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestBuiltinRobot(t *testing.T) {
	robot, err := config.Builtin(drivers)
	if err != nil {
		t.Fatal(err)
	}
	arm := robot.Arms[0]
	expect(t, []any{arm.Device.ID, arm.Groups[1].ID, len(arm.Groups[0].Limits.Joints), arm.Groups[0].Limits.Reject, arm.Device.Rest, arm.Groups[1].Closed},
		[]any{"arm_01", "gripper_01", 7, true, urdf.BuiltinRest, []float64{0}})
	expect(t, []any{robot.Network.Listen, len(robot.Network.Bindings), robot.Safety.RequireBasis}, []any{"127.0.0.1:8710", 5, false})

	var sent bytes.Buffer
	var received config.Arm
	if err := errors.Join(gob.NewEncoder(&sent).Encode(arm), gob.NewDecoder(&sent).Decode(&received)); err != nil {
		t.Fatal(err)
	}
	expect(t, received, arm)
}

func TestEverySettingArrives(t *testing.T) {
	robot, err := config.Load("testdata/everything.toml", drivers, false)
	if err != nil {
		t.Fatal(err)
	}
	left, right, camera := robot.Arms[0], robot.Arms[1], robot.Cameras[1]
	whole := left.Groups[0].Limits
	whole.Joints = slices.Concat(whole.Joints, left.Groups[1].Limits.Joints)
	expect(t, left.Groups[1].First, 2)
	expect(t, whole.Joints[0].Impedance, motion.Impedance{MaxStiffness: 30, MaxDamping: 4, MaxEffort: 5, MaxEffortRate: 60, HoldStiffness: 7, HoldDamping: 0.8})
	for i := range whole.Joints {
		whole.Joints[i].Impedance = motion.Impedance{}
	}
	expect(t, whole, motion.Limits{
		RejectFast: true,
		Joints: []motion.JointLimits{
			{Min: -1, Max: 1.5, MaxVelocity: 0.5, MaxAcceleration: 3, MaxJerk: 40, MaxFollowingError: 0.1, Tolerance: 0.04},
			{Min: -3.05, Max: 3.05, MaxVelocity: 2.5, MaxAcceleration: 6, MaxJerk: 70, MaxFollowingError: 0.2, Tolerance: 0.06},
			{Min: 0, Max: 0.04, MaxVelocity: 0.05, MaxAcceleration: 2, MaxJerk: 30, MaxFollowingError: 0.01, Tolerance: 0.002, MaxSqueeze: 0.004},
		},
		ToolBox: &motion.Box{Min: [3]float64{-1, -2, 0}, Max: [3]float64{1, 2, 3}}, MaxToolSpeed: 0.25, Reject: true, Takes: left.Info.Takes | hal.Positions,
	})
	expect(t, []any{robot.Name, left.Device.Joints[0].Name, left.Device.Rest, left.Groups[1].ID, left.Groups[1].Closed, left.MaxActionRateHz, left.Info.RateHz},
		[]any{"établi", "shoulder_pitch", []float64{0.1, 0.2, 0.01}, "claw", []float64{0.03}, 20.0, 500.0})
	expect(t, []any{right.Device.ID, right.Device.Tip, len(right.Groups), len(right.Groups[0].Limits.Joints)}, []any{"arm_02", "tool", 1, 8})
	expect(t, []any{camera.Device.ID, camera.Info.MaxBytes, camera.Device.RateHz, camera.Required, camera.StaleAfter, camera.MaxReaders, camera.FramesPerReader},
		[]any{"wrist", 3 * 64 * 48, 7.5, true, 900 * time.Millisecond, 3, 4})
	const ms = time.Millisecond
	expect(t, robot.Safety, config.Safety{
		SessionWatchdog: 501 * ms, CommandWatchdog: 52 * ms, Lease: 53 * ms, ServoHang: 58 * ms, ReconnectWindow: 1004 * ms, Heartbeat: 205 * ms,
		ApprovalTimeout: 1006 * ms, MaxBasisAge: 107 * ms, MaxActionDuration: 5008 * ms, RequireBasis: true,
	})
	expect(t, robot.Network, config.Network{
		Listen: "[::1]:0", AllowedOrigins: []string{"http://localhost:3000"}, AgentGroup: "robot",
		Bindings: []config.Binding{{Name: "ws", Channels: []string{"proprio.arm_02", "wrist_jpeg"}, MaxFrameBytes: 65536}, {Name: "shm", MaxFrameBytes: 16 << 20, FitsEveryFrame: true}},
	})
	expect(t, robot.Audit, config.Audit{Payloads: true, BudgetBytes: 5 << 20, Retention: 12 * time.Hour, RedactPaths: []string{"/task"}})
	expect(t, robot.Realtime, config.Realtime{ServoPriority: 60, ServoCPUs: []int{2, 3}, EarlyWake: 50 * time.Microsecond, KeepCPUsAwake: true})
	expect(t, []time.Duration{left.AnswerWait, right.AnswerWait}, []time.Duration{250 * time.Microsecond, 0})
}

func TestHardwareRequiresABasisUnlessSimulated(t *testing.T) {
	text := "[[arm]]\ndriver = 'serial'\nurdf = 'builtin'\noptions.port = '/dev/ttyACM0'"
	hardware, simulated := parse(t, text, false), parse(t, text, true)
	expect(t, []any{hardware.Safety.RequireBasis, hardware.Arms[0].Driver}, []any{true, "serial"})
	expect(t, []any{simulated.Safety.RequireBasis, simulated.Arms[0].Driver, simulated.Arms[0].Device.Options}, []any{false, "sim", hal.Options("")})
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	clean := strings.Replace(config.BuiltinTOML, "awp-edge-arm", "bras à sept axes", 1)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		strings.ReplaceAll(clean, "\n", "\r\n"), "\ufeff" + clean, utf16,
		strings.NewReplacer("15.0", "+15", "400.0", "4e2", "640", "640.0", "480", "4_80").Replace(clean),
	} {
		expect(t, parse(t, text, false), parse(t, clean, false))
	}
}

func TestMistakesNameKeyAndLine(t *testing.T) {
	for _, test := range [][2]string{
		{"", "1: arm: a robot needs at least one"},
		{"[arm]\ndriver = 'sim'", "1: arm: must be tables, each written [[arm]]"},
		{"[[arm]]\nurdf = 'builtin'", "1: arm.driver: must be one of serial, sim"},
		{"[[arm]]\ndriver = 'sim'\nurdf = 'absent.urdf'\ntip = 'a'", "3: arm.urdf: open "},
		{anArm + "tip = 'nose'", `4: arm.tip: the URDF has no link "nose"`},
		{anArm + "id = '../up'", "4: arm.id: "},
		{anArm + "joints = ['elbow']", "4: arm.joints: must include every joint"},
		{anArm + "rest = [1, 2]", "4: arm.rest: must be a list of 8 finite numbers"},
		{anArm + "rest = [9, 0, 0, 0, 0, 0, 0, 0]", `4: arm.rest: 9 is outside the range of joint "shoulder_yaw"`},
		{anArm + "[arm.gripper]\njoints = ['elbow']", `5: arm.gripper.joints: "elbow" moves the tool`},
		{anArm + "[arm.limits]\nmax_velocity = 1", "5: arm.limits.max_velocity: unknown key"},
		{anArm + "[arm.limits]\nMax_Velocity_Radps = 1", "5: arm.limits.Max_Velocity_Radps: unknown key"},
		{anArm + "[arm.limits]\nmax_velocity_radps = nan", "5: arm.limits.max_velocity_radps: must be a number"},
		{anArm + "[arm.limits]\nmax_velocity_radps = '1.5'", `5: arm.limits.max_velocity_radps: must be a number from 0.0001 to 100000, not "1.5"`},
		{anArm + "[arm.limits]\nmax_velocity_radps = 1,5", `5: TOML syntax: `},
		{anArm + "tip =\u00a0'tool'", `4: TOML syntax: `},
		{anArm + "driver = 'sim'", `4: TOML syntax: `},
		{anArm + "[arm.limits]\ntool_box_min_m = [0, 0, 0]", "5: arm.limits.tool_box_min_m: the tool's box needs both"},
		{anArm + "limits = {tool_box_min_m = [0, 0, 2], tool_box_max_m = [1, 1, 3]}", "1: arm.rest: the rest pose puts the tool at"},
		{anArm + "[arm.joint.elbo]\nmax_rad = 1", "4: arm.joint.elbo: unknown key"},
		{anArm + "[arm.joint.elbow]\nmax_rad = 90", "5: arm.joint.elbow.max_rad: 90 is above the URDF's limit"},
		{anArm + "[arm.joint.finger]\nmax_rad = 0.01", "5: arm.joint.finger.max_rad: unknown key"},
		{anArm + "[arm.options]\nlag_ms = 1\nlagg = 1", "6: arm.options.lagg: unknown key for driver sim"},
		{anArm + "[arm.options]\nlag_ms = 1\nrate_hz = 0", "6: arm.options.rate_hz: must be from"},
		{anArm + "[arm.options]\nlag_ms = 1\nrate_hz = 'fast'", "6: arm.options.rate_hz: "},
		{"[[arm]]\ndriver = 'serial'\nurdf = 'builtin'\n[arm.options]\nprot = 1", "5: arm.options.prot: unknown key for driver serial"},
		{anArm + anArm + "id = 'arm_01'", `7: arm.id: the name "arm_01" is already taken`},
		{anArm + anArm + "[arm.limits]\nbad = 1", "8: arm.limits.bad: unknown key"},
		{"camera = [\n{driver = 'sim'},\n{driver = 'sim', width = 0}]\n" + anArm, "3: camera.width: must be a whole number"},
		{anArm + "[[camera]]\ndriver = 'sim'\nid = 'joints'", "6: camera.id: "},
		{anArm + "[safety]\nmax_basis_age_ms = 10001", "5: safety.max_basis_age_ms: "},
		{anArm + "[safety]\nreconnect_window_ms = 100", "5: safety.reconnect_window_ms: 100 is shorter"},
		{anArm + "[network]\nlisten = ':8710'", "5: network.listen: \":8710\" is open to other machines, which needs TLS"},
		{anArm + "[network]\nbindings = ['udp']", `5: network.bindings: "udp" is not one of`},
		{anArm + "[network.binding.ws]\nchannels = ['camera']", `5: network.binding.ws.channels: "camera" is not one of`},
		{anArm + "[network]\nkey_file = 'load.go'", "4: network.cert_file: TLS needs both"},
		{anArm + "[audit]\nredact_paths = ['task']", "5: audit.redact_paths: "},
		{anArm + "[realtime]\nservo_cpus = [1, 2]", "5: realtime.servo_cpus: lists 2 CPUs for 1 arms"},
	} {
		_, err := config.Parse("robot.toml", []byte(test[0]), drivers, false)
		if mistakes := (config.Mistakes{}); !errors.As(err, &mistakes) || len(mistakes) != 1 || !strings.HasPrefix(err.Error(), "robot.toml:"+test[1]) {
			t.Errorf("got %v\nwant %s", err, test[1])
		}
	}
}

func TestOnePassFindsEveryMistake(t *testing.T) {
	_, err := config.Parse("robot.toml", []byte(anArm+"a = 1\n[arm.options]\nb = 1\nc = 1\nlag_ms = -1\n[safety]\nlease_ms = 0\n[d]"), drivers, false)
	var mistakes config.Mistakes
	var lines []int
	errors.As(err, &mistakes)
	for _, mistake := range mistakes {
		lines = append(lines, mistake.Line)
	}
	expect(t, lines, []int{4, 6, 7, 8, 10, 11})
}

func TestStarterRunsAsItIs(t *testing.T) {
	// The names need quoting in TOML.
	path := filepath.Join(t.TempDir(), `l'arm "é".urdf`)
	if err := os.WriteFile(path, bytes.ReplaceAll(urdf.Builtin, []byte(`"elbow"`), []byte(`"el'&quot;&#10;bow"`)), 0o600); err != nil {
		t.Fatal(err)
	}
	text, err := config.Starter(path, "", drivers)
	if err != nil {
		t.Fatal(err)
	}
	arm := parse(t, text, false).Arms[0]
	expect(t, []any{arm.Device.Tip, arm.Groups[1].First, arm.Device.Joints[3].Name, arm.Groups[1].Open}, []any{"tool", 7, "el'\"\nbow", []float64{0.04}})
	if !arm.Info.Simulated || slices.ContainsFunc(slices.Concat(arm.Groups[0].Limits.Joints, arm.Groups[1].Limits.Joints), func(j motion.JointLimits) bool { return j.MaxVelocity > 1 }) {
		t.Errorf("not cautious: %+v", arm.Groups)
	}
	if _, err := config.Starter(path, "nose", drivers); err == nil || !strings.Contains(err.Error(), `likeliest tool link is "tool"`) {
		t.Error(err)
	}
}

func TestAJointWithoutTravelIsBlamedOnTheURDF(t *testing.T) {
	path := filepath.Join(t.TempDir(), "exported.urdf")
	exported := `<robot name="r"><link name="a"/><link name="b"/><joint name="j" type="revolute">
		<parent link="a"/><child link="b"/><limit lower="0" upper="0" effort="0" velocity="0"/></joint></robot>`
	if err := os.WriteFile(path, []byte(exported), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := config.Parse(path+".toml", []byte("[[arm]]\ndriver = 'sim'\nurdf = 'exported.urdf'"), drivers, false)
	if err == nil || !strings.Contains(err.Error(), "arm.joints: the URDF gives no travel to \"j\"") {
		t.Error(err)
	}
}

func TestStarterKeepsJawsOutOfTheArm(t *testing.T) {
	// Each joint is named after the link that it moves, and hangs on the one before.
	for links, want := range map[string]string{
		"upper lower wrist moving_jaw": "wrist",
		"upper lower wrist gripper":    "wrist",
		"upper lower":                  "lower",
		"finger_upper finger_lower":    "finger_lower",
	} {
		text, parent := `<robot><link name="base"/>`, "base"
		for link := range strings.FieldsSeq(links) {
			text += fmt.Sprintf(`<link name=%q/><joint name=%[1]q type="revolute"><parent link=%q/><child link=%[1]q/><limit upper="1"/></joint>`, link, parent)
			parent = link
		}
		path := filepath.Join(t.TempDir(), "arm.urdf")
		if err := os.WriteFile(path, []byte(text+"</robot>"), 0o600); err != nil {
			t.Fatal(err)
		}
		starter, err := config.Starter(path, "", drivers)
		if err != nil {
			t.Fatal(err)
		}
		arm := parse(t, starter, false).Arms[0]
		expect(t, []any{arm.Device.Tip, len(arm.Groups) > 1}, []any{want, want != parent})
	}
}
