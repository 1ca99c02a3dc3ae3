package urdf

import _ "embed" // for Builtin

// Builtin describes the built-in arm, whose tool link is "tool".
//
//go:embed builtin.urdf
var Builtin []byte

// BuiltinRest is the built-in arm's rest pose in the order of Actuated: the gripper
// is open and points straight down, in front of the base.
var BuiltinRest = []float64{0, -0.4, 0, 1.8, 0, 1.7415926535897931, 0, 0.04}
