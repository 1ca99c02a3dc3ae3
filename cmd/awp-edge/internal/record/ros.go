package record

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/mcap"
	"github.com/awp-edge/awp-edge/internal/packed"
)

// rosTypes has the fields of each ROS 2 message, as client/python/awp_edge/_ros_messages.py does.
var rosTypes = map[string]string{
	"builtin_interfaces/Time":        "int32 sec, uint32 nanosec",
	"std_msgs/Header":                "builtin_interfaces/Time stamp, string frame_id",
	"std_msgs/MultiArrayLayout":      "std_msgs/MultiArrayDimension[] dim, uint32 data_offset",
	"std_msgs/MultiArrayDimension":   "string label, uint32 size, uint32 stride",
	"sensor_msgs/Image":              "std_msgs/Header header, uint32 height, uint32 width, string encoding, uint8 is_bigendian, uint32 step, uint8[] data",
	"sensor_msgs/CompressedImage":    "std_msgs/Header header, string format, uint8[] data",
	"sensor_msgs/JointState":         "std_msgs/Header header, string[] name, float64[] position, float64[] velocity, float64[] effort",
	"tf2_msgs/TFMessage":             "geometry_msgs/TransformStamped[] transforms",
	"geometry_msgs/TransformStamped": "std_msgs/Header header, string child_frame_id, geometry_msgs/Transform transform",
	"geometry_msgs/Transform":        "geometry_msgs/Vector3 translation, geometry_msgs/Quaternion rotation",
	"geometry_msgs/Vector3":          "float64 x, float64 y, float64 z",
	"geometry_msgs/Quaternion":       "float64 x, float64 y, float64 z, float64 w",
	"awp_edge/JointCommand": "std_msgs/Header header, float64[] requested, float64[] applied, uint8[] limit, " +
		"uint32 status, uint64 setpoint_seq, float64 lag_s",
}

func fieldsOf(name string) string {
	if element, isArray := strings.CutSuffix(strings.TrimPrefix(name, "std_msgs/"), "MultiArray"); isArray {
		return "std_msgs/MultiArrayLayout layout, " + strings.ToLower(element) + "[] data"
	}
	return rosTypes[name]
}

var jsonSchema = mcap.Schema{Name: "awp.Json", Encoding: "jsonschema", Text: `{"type": "object"}`, MessageEncoding: "json"}

// rosSchema lists a type's fields, and then those of each type that it uses.
func rosSchema(name string) mcap.Schema {
	types, text := []string{name}, ""
	for i := 0; i < len(types); i++ {
		if i > 0 {
			text += strings.Repeat("=", 80) + "\nMSG: " + types[i] + "\n"
		}
		for field := range strings.SplitSeq(fieldsOf(types[i]), ", ") {
			text += field + "\n"
			if used := strings.TrimSuffix(strings.Fields(field)[0], "[]"); rosTypes[used] != "" && !slices.Contains(types, used) {
				types = append(types, used)
			}
		}
	}
	return mcap.Schema{Name: strings.Replace(name, "/", "/msg/", 1), Encoding: "ros2msg", Text: text, MessageEncoding: "cdr"}
}

// cdr is a message in little-endian CDR. Alignment counts from the end of its prefix.
type cdr []byte

const cdrPrefix = "\x00\x01\x00\x00"

func newCDR(memory []byte) cdr { return append(memory[:0], cdrPrefix...) }

func (c cdr) align(size int) cdr {
	return append(c, make([]byte, (size-(len(c)-len(cdrPrefix))%size)%size)...)
}

func (c cdr) u32(v int) cdr          { return binary.LittleEndian.AppendUint32(c.align(4), uint32(v)) }
func (c cdr) u64(v uint64) cdr       { return binary.LittleEndian.AppendUint64(c.align(8), v) }
func (c cdr) text(s string) cdr      { return append(append(c.u32(len(s)+1), s...), 0) }
func (c cdr) octets(data []byte) cdr { return append(c.u32(len(data)), data...) }
func (c cdr) f64(v ...float64) cdr   { return packed.AppendFloats(c.align(8), v) }

func (c cdr) floats(values []float64) cdr {
	if len(values) == 0 {
		return c.u32(0)
	}
	return c.u32(len(values)).f64(values...)
}

func (c cdr) header(timeNS int64, frame string) cdr {
	return c.u32(int(timeNS / 1e9)).u32(int(timeNS % 1e9)).text(frame)
}
