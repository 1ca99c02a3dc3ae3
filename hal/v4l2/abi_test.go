package v4l2

import (
	"fmt"
	"os/exec"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

// assertions is C that compiles only if this package agrees with the header. Go lays these
// structures out alike on both architectures.
func assertions() string {
	var c strings.Builder
	c.WriteString("#include <stddef.h>\n#include <sys/time.h>\n#include <linux/videodev2.h>\n")
	equal := func(expression string, value uintptr) {
		fmt.Fprintf(&c, "_Static_assert((%s) == %dUL, %q);\n", expression, value, expression)
	}
	for name, value := range map[string]any{
		"capability": capability{}, "format": format{}, "frmsizeenum": frameSize{},
		"streamparm": streamParameters{}, "requestbuffers": bufferRequest{}, "buffer": buffer{},
	} {
		structure := reflect.TypeOf(value)
		equal("sizeof(struct v4l2_"+name+")", structure.Size())
		for field := range structure.Fields() {
			if field.Name != "_" {
				equal(fmt.Sprintf("offsetof(struct v4l2_%s, %s)", name, field.Tag.Get("c")), field.Offset)
				equal(fmt.Sprintf("sizeof(((struct v4l2_%s *)0)->%s)", name, field.Tag.Get("c")), field.Type.Size())
			}
		}
	}
	for name, value := range map[string]uintptr{
		"VIDIOC_QUERYCAP": queryCapability, "VIDIOC_S_FMT": setFormat, "VIDIOC_REQBUFS": requestBuffers,
		"VIDIOC_QUERYBUF": queryBuffer, "VIDIOC_QBUF": queueBuffer, "VIDIOC_DQBUF": dequeueBuffer,
		"VIDIOC_STREAMON": streamOn, "VIDIOC_S_PARM": setParameters, "VIDIOC_ENUM_FRAMESIZES": listFrameSizes,
		"V4L2_CAP_VIDEO_CAPTURE": canCapture, "V4L2_CAP_STREAMING": canStream, "V4L2_CAP_DEVICE_CAPS": hasDeviceCaps,
		"V4L2_CAP_TIMEPERFRAME": canSetRate, "V4L2_BUF_TYPE_VIDEO_CAPTURE": typeCapture, "V4L2_MEMORY_MMAP": memoryMapped,
		"V4L2_FIELD_NONE": progressive, "V4L2_FRMSIZE_TYPE_DISCRETE": sizeDiscrete, "V4L2_QUANTIZATION_FULL_RANGE": fullRange,
		"V4L2_BUF_FLAG_ERROR": flagError, "V4L2_BUF_FLAG_TIMESTAMP_MASK": flagClockMask, "V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC": flagMonotonic,
		"V4L2_PIX_FMT_MJPEG": pixelsMJPEG, "V4L2_PIX_FMT_YUYV": pixelsYUYV,
	} {
		equal(name, value)
	}
	return c.String()
}

func TestAgreesWithTheKernelsHeaders(t *testing.T) {
	for arch, compiler := range map[string]string{"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"} {
		t.Run(arch, func(t *testing.T) {
			if arch == runtime.GOARCH {
				compiler = "cc"
			}
			cmd := exec.Command(testenv.Tool(t, compiler), "-fsyntax-only", "-xc", "-")
			cmd.Stdin = strings.NewReader(assertions())
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
